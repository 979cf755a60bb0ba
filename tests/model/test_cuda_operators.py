"""A node without a CUDA kernel would send every batch to the CPU and back."""

import onnx
import pytest

from anypose.model.runtime.bundle import DEFAULT_BUNDLE, GRAPH, Bundle

# These have float kernels at opset 18, in ONNX Runtime's docs/OperatorKernels.md.
ON_CUDA = """Abs Add ArgMax Cast Clip Concat Cos Div Exp Expand Gather Gemm Log LogSoftmax MatMul
Mul Pad Pow Range ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape
Shape Sigmoid Sin Slice Softmax Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze"""


@pytest.mark.parametrize("name", [DEFAULT_BUNDLE])
def test_cuda_has_every_operator_of_a_shipped_graph(name):
    model = onnx.load_from_string(Bundle.open(name).read(GRAPH))
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 18)]
    assert {node.op_type for node in model.graph.node} <= set(ON_CUDA.split())
