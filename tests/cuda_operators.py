"""A node without a CUDA kernel would send every batch to the CPU and back."""

import onnx

from anypose.model.runtime.bundle import GRAPH

# ONNX Runtime has CUDA kernels for these at opset 18.
_ON_CUDA = """Abs Add ArgMax Cast Clip Concat Cos Div Exp Expand Gather Gemm Log LogSoftmax MatMul
Mul Pad Pow Range ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape
Shape Sigmoid Sin Slice Softmax Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze"""


def operators_without_cuda(bundle):
    model = onnx.load_from_string(bundle.read(GRAPH))
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 18)]
    return {node.op_type for node in model.graph.node} - set(_ON_CUDA.split())
