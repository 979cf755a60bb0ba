"""SigLIP's two towers as ONNX graphs, written layer by layer from their torch modules.

Quantising an exported graph in the usual way bends the embeddings, because a few channels and
tokens are far larger than the rest. So each int8 product first levels its input.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard
from torch import Tensor, nn

from ...model.errors import AnyposeError

# Without VNNI, a CPU adds pairs of products in 16 bits: 2 * 255 * 64 just fits.
_LARGEST_WEIGHT = 64
_BLOCK = 32  # channels that one Hadamard matrix mixes
_UNEVEN_LAYERS = 3  # of the image tower
_GELUS = {"gelu_pytorch_tanh": "tanh", "gelu": "none"}
_MICROSOFT = "com.microsoft"


class Spread(NamedTuple):
    """Of each channel of a linear layer's input."""

    mean: Tensor
    deviation: Tensor


Spreads = dict[nn.Module, Spread]


def spreads_of(tower: nn.Module, run: Callable[[], object]) -> Spreads:
    """Watch the tower's linear layers during `run`."""
    spreads: Spreads = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].flatten(0, -2)
        spreads[layer] = Spread(rows.mean(dim=0), rows.std(dim=0))

    linear = (each for each in tower.modules() if isinstance(each, nn.Linear))
    hooks = [each.register_forward_pre_hook(note) for each in linear]
    run()
    for hook in hooks:
        hook.remove()
    return spreads


def image_graph(tower: Any, mean: Tensor, deviation: Tensor, spreads: Spreads | None) -> bytes:
    """(batch, side, side, 3) bytes to unit vectors. With `spreads` it computes in int8."""
    graph, config = _Graph(tower.config, spreads), tower.config
    side, patch, width = config.image_size, config.patch_size, config.hidden_size
    x = graph.add("Cast", "input", to=TensorProto.FLOAT)
    x = graph.add("Div", graph.add("Sub", x, 255 * mean), 255 * deviation)
    cut = tower.embeddings.patch_embedding
    x = graph.add("Transpose", x, perm=[0, 3, 1, 2])
    x = graph.add("Conv", x, cut.weight, cut.bias, strides=[patch, patch])
    x = graph.add("Transpose", graph.add("Reshape", x, np.array([0, width, -1])), perm=[0, 2, 1])
    x = graph.add("Add", x, tower.embeddings.position_embedding.weight)
    x = graph.norm(graph.encoder(x, tower.encoder, _UNEVEN_LAYERS), tower.post_layernorm)
    x = graph.pooled(x, tower.head)
    return graph.finish(x, TensorProto.UINT8, [side, side, 3])


def text_graph(tower: Any, spreads: Spreads) -> bytes:
    """(batch, tokens) ids to unit vectors."""
    graph, embeddings = _Graph(tower.config, spreads), tower.embeddings
    x = graph.add("Gather", embeddings.token_embedding.weight.half(), "input")
    x = graph.add("Cast", x, to=TensorProto.FLOAT)
    x = graph.add("Add", x, embeddings.position_embedding.weight)
    x = graph.encoder(x, tower.encoder, len(tower.encoder.layers))
    x = graph.add("Gather", x, np.array(-1), axis=1)
    x = graph.affine(graph.norm(x, tower.final_layer_norm), tower.head.weight.T, tower.head.bias)
    return graph.finish(x, TensorProto.INT64, [tower.config.max_position_embeddings])


class _Graph:
    def __init__(self, config: Any, spreads: Spreads | None) -> None:
        if config.hidden_act not in _GELUS:
            raise AnyposeError(f"The activation {config.hidden_act} is not one that SigLIP uses.")
        self._config, self._spreads = config, spreads
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | Tensor | np.ndarray, **attributes: Any) -> str:
        """The name of a new node's output. Arrays become constants."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def finish(self, x: str, kind: int, shape: list[int]) -> bytes:
        x = self.add("Div", x, self.add("ReduceL2", x, np.array([-1])))
        source = helper.make_tensor_value_info("input", kind, ["batch", *shape])
        result = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", None])
        graph = helper.make_graph(self._nodes, "tower", [source], [result], self._constants)
        sets = [helper.make_opsetid("", 20), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=sets, ir_version=9).SerializeToString()

    def encoder(self, x: str, encoder: Any, uneven: int) -> str:
        """In the first `uneven` layers, tokens differ too much in length to share a scale."""
        heads = self._config.num_attention_heads
        for depth, layer in enumerate(encoder.layers):
            attention, mlp = layer.self_attn, layer.mlp
            linear = partial(self._linear, by_token=depth < uneven)
            projections = attention.q_proj, attention.k_proj, attention.v_proj
            y = linear(x, layer.layer_norm1, *projections)
            attended = self.add("MultiHeadAttention", *y, num_heads=heads, domain=_MICROSOFT)
            x = self.add("Add", x, *linear(attended, None, attention.out_proj))
            hidden = self._gelu(*linear(x, layer.layer_norm2, mlp.fc1))
            x = self.add("Add", x, *linear(hidden, None, mlp.fc2))
        return x

    def pooled(self, x: str, head: Any) -> str:
        """Attention from one learnt query. It is constant, so the keys need not be made."""
        heads, attention = self._config.num_attention_heads, head.attention
        queries, keys, values = attention.in_proj_weight.unflatten(0, (3, heads, -1))
        query_bias, _, value_bias = attention.in_proj_bias.unflatten(0, (3, heads, -1))
        query = (queries @ head.probe.flatten() + query_bias) / keys.shape[1] ** 0.5
        logits = self.add("MatMul", x, torch.einsum("hk,hkw->wh", query, keys))
        shares = self.add("Softmax", self.add("Transpose", logits, perm=[0, 2, 1]))
        x = self.add("Unsqueeze", self.add("MatMul", shares, x), np.array([2]))
        x = self.add("Flatten", self.affine(x, values.mT, value_bias[:, None]))
        x = self.affine(x, attention.out_proj.weight.T, attention.out_proj.bias)
        y = self.affine(self.norm(x, head.layernorm), head.mlp.fc1.weight.T, head.mlp.fc1.bias)
        y = self.affine(self._gelu(y), head.mlp.fc2.weight.T, head.mlp.fc2.bias)
        return self.add("Add", x, y)

    def norm(self, x: str, layer: nn.LayerNorm) -> str:
        return self.add("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def affine(self, x: str, matrix: Tensor, bias: Tensor) -> str:
        """In float32, from weights that are stored in half the space."""
        stored = self.add("Cast", matrix.half(), to=TensorProto.FLOAT)
        return self.add("Add", self.add("MatMul", x, stored), bias)

    def _gelu(self, x: str) -> str:
        return self.add("Gelu", x, approximate=_GELUS[self._config.hidden_act])

    def _linear(
        self, x: str, norm: nn.LayerNorm | None, *layers: nn.Linear, by_token: bool
    ) -> list[str]:
        """The outputs of layers that share an input, after `norm`."""
        if self._spreads is None:
            x = self.norm(x, norm) if norm else x
            return [self.affine(x, each.weight.T, each.bias) for each in layers]
        mean, deviation = self._spreads[layers[0]]
        shift, scale = torch.zeros_like(mean), torch.ones_like(mean)
        if norm:  # its large channels are always the same, and the weights take half the strain
            strength = torch.cat([each.weight for each in layers]).std(dim=0)
            shift, scale = mean, (deviation.clamp_min(1e-2) / strength.clamp_min(1e-6)).sqrt()
            levelled = norm.weight / scale, (norm.bias - shift) / scale
            x = self.add("LayerNormalization", x, *levelled, epsilon=norm.eps)
        # A Hadamard matrix spreads any other spike over its block.
        block = math.gcd(len(mean), _BLOCK)
        mixer = torch.from_numpy(hadamard(block) / block**0.5).float()
        mixed = self.add("MatMul", self.add("Reshape", x, np.array([-1, block])), mixer)
        x = self.add("Reshape", mixed, self.add("Shape", x))
        if by_token:
            lengths = self.add("Add", self.add("ReduceL2", x, np.array([-1])), torch.tensor(1e-12))
            x = self.add("Div", x, lengths)

        def mix(rows: Tensor) -> Tensor:
            return (rows.unflatten(-1, (-1, block)) @ mixer).flatten(-2)

        outputs = []
        for layer in layers:
            weights = mix(layer.weight * scale)
            steps = weights.abs().amax(dim=1).clamp_min(1e-12) / _LARGEST_WEIGHT
            whole = (weights / steps[:, None]).round()
            # The bias makes up for the rounding, at the mean input.
            bias = layer(mean) - steps * (whole @ mix((mean - shift) / scale))
            y = self.add("DynamicQuantizeMatMul", x, whole.T.char(), steps, domain=_MICROSOFT)
            outputs.append(self.add("Add", self.add("Mul", y, lengths) if by_token else y, bias))
        return outputs

    def _constant(self, array: Tensor | np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        values = array.detach().numpy() if isinstance(array, Tensor) else array
        self._constants.append(numpy_helper.from_array(values, name))
        return name
