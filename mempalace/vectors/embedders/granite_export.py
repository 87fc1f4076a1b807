"""Converts granite's published weights and vocabulary into forms that load quickly without torch.

The graph is ModernBERT's with 8-bit weights. It takes the token ids of one text, and gives the
state of the first token, which is the text's vector.

The quickest 8-bit product has one scale for all activations, which a few very large ones would
ruin. So the layers' state is kept in a rotated basis, which spreads those out and changes no result
(Ashkboos et al., "QuaRot", 2024). The input of a feed-forward block's last product cannot be
rotated, and is quantized in blocks.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx  # also teaches numpy the bfloat16 of the weights
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from mempalace.core.files import write_atomically
from mempalace.core.limits import MAX_TOKENS

_BLOCK = 128
_CONTRIB = "com.microsoft"  # the domain of onnxruntime's own operators
_MASKED = -1e9

Floats = NDArray[np.float32]


def export(source: str, graph_file: str, tokens_file: str) -> None:
    """Write the token list, and then the ONNX graph, of the model in the folder `source`."""
    settings = json.loads(Path(source, "config.json").read_bytes())
    tokens = _token_list(json.loads(Path(source, "tokenizer.json").read_bytes()), settings)
    write_atomically(tokens_file, json.dumps(tokens).encode())
    graph = _ModernBert(settings, load_file(Path(source, "model.safetensors")))
    write_atomically(graph_file, graph.build().SerializeToString())


def _token_list(tokenizer: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Describe a byte-level tokenizer for tiktoken, with each token's bytes as Latin-1 text."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    # The file writes each of the other bytes as a letter from U+0100 on.
    to_byte = dict(enumerate(sorted(set(range(256)) - printable), start=256))
    ids = tokenizer["model"]["vocab"]
    return {
        "pattern": tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"],
        "tokens": [token.translate(to_byte) for token in sorted(ids, key=ids.get)],
        "first": settings["bos_token_id"],
        "last": settings["eos_token_id"],
    }


def _rotation_keeping_means(size: int) -> Floats:
    """Make a random rotation that keeps each vector's mean, so that layer norms commute with it."""
    chance = np.random.default_rng(0)
    start, end = (
        np.linalg.qr(np.hstack([np.ones((size, 1)), chance.standard_normal((size, size - 1))]))[0]
        for _ in range(2)
    )
    return np.asarray(start @ end.T, np.float32)


def _quantized(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Convert a matrix of weights to int8 codes, and a scale for each row."""
    # In place, since the table of tokens takes 276 MB.
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))[:, None] / 127 + 1e-12
    matrix /= scales
    return np.rint(matrix, out=matrix).astype(np.int8), scales


class _ModernBert:
    """A builder of the graph. Its methods add nodes, and return the names of their results."""

    def __init__(self, settings: dict[str, Any], weights: dict[str, NDArray[Any]]) -> None:
        self._settings = settings
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._heads: int = settings["num_attention_heads"]
        self._head_width: int = settings["hidden_size"] // self._heads
        self._basis = _rotation_keeping_means(settings["hidden_size"])
        self._length = self._node("Shape", "input_ids", start=1)

    def build(self) -> onnx.ModelProto:
        """Add every layer, and return the whole model."""
        settings = self._settings
        distances = abs(np.arange(MAX_TOKENS)[:, None] - np.arange(MAX_TOKENS))
        window = self._cut(np.where(distances <= settings["local_attention"] // 2, 0, _MASKED), 2)
        global_rotation = self._rotation(settings["global_rope_theta"])
        local_rotation = self._rotation(settings["local_rope_theta"])
        state = self._node("MatMul", self._embeddings(), self._constant(self._basis))
        for number in range(settings["num_hidden_layers"]):
            layer = f"layers.{number}"
            normal = self._norm(state) if number else state
            if number % settings["global_attn_every_n_layers"]:
                attended = self._attention(normal, layer, local_rotation, window)
            else:
                attended = self._attention(normal, layer, global_rotation, None)
            state = self._node("Add", state, attended)
            if number == settings["num_hidden_layers"] - 1:  # only the first token is wanted
                state = self._node("Slice", state, self._ints(0), self._ints(1), self._ints(1))
            state = self._node("Add", state, self._feed_forward(state, layer))
        state = self._node("MatMul", state, self._constant(self._basis.T))
        vector = self._norm(state, self._weight("final_norm"))
        inputs = [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "length"])]
        outputs = [helper.make_tensor_value_info(vector, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "granite", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _embeddings(self) -> str:
        """Look up each token's vector."""
        codes, scales = (
            self._node("Gather", self._constant(table), "input_ids")
            for table in _quantized(self._weight("embeddings.tok_embeddings"))
        )
        floats = self._node("Mul", self._node("Cast", codes, to=TensorProto.FLOAT), scales)
        return self._norm(floats, self._weight("embeddings.norm"))

    def _attention(
        self, state: str, layer: str, rotation: tuple[str, str], window: str | None
    ) -> str:
        """Add a layer's self-attention, over all tokens or those within a window."""
        projected = self._linear(state, self._reading(f"{layer}.attn.Wqkv", f"{layer}.attn_norm"))
        by_token = self._node(
            "Reshape", projected, self._ints(-1, 3 * self._heads, self._head_width)
        )
        query, key, value = self._split(self._node("Transpose", by_token, perm=[1, 0, 2]), 3, 0)
        query, key = self._rotate(query, *rotation), self._rotate(key, *rotation)
        scale = self._head_width**-0.5
        scores = self._node("FusedMatMul", query, key, domain=_CONTRIB, transB=1, alpha=scale)
        if window:
            scores = self._node("Add", scores, window)
        attended = self._node("MatMul", self._node("Softmax", scores), value)
        by_token = self._node("Transpose", attended, perm=[1, 0, 2])
        joined = self._node("Reshape", by_token, self._ints(1, -1, self._settings["hidden_size"]))
        return self._linear(joined, self._basis.T @ self._weight(f"{layer}.attn.Wo"))

    def _feed_forward(self, state: str, layer: str) -> str:
        """Add a layer's feed-forward block, which is gated by SiLU."""
        widening = self._reading(f"{layer}.mlp.Wi", f"{layer}.mlp_norm")
        widened = self._linear(self._norm(state), widening)
        hidden, gate = self._split(widened, 2, -1)
        activated = self._node("Mul", hidden, self._node("Sigmoid", hidden))
        narrowing = self._basis.T @ self._weight(f"{layer}.mlp.Wo")
        return self._linear_in_blocks(self._node("Mul", activated, gate), narrowing)

    def _rotation(self, theta: float) -> tuple[str, str]:
        """Add the cosines and sines of the rotary position embedding."""
        frequencies = theta ** (-np.arange(0, self._head_width, 2) / self._head_width)
        angles = np.outer(np.arange(MAX_TOKENS), frequencies)
        cos, sin = np.cos(angles), np.sin(angles)
        return self._cut(np.hstack([cos, cos]), 1), self._cut(np.hstack([-sin, sin]), 1)

    def _rotate(self, heads: str, cos: str, sin: str) -> str:
        """Rotate queries or keys by their positions."""
        first, second = self._split(heads, 2, -1)
        swapped = self._node("Concat", second, first, axis=-1)
        return self._node("Add", self._node("Mul", heads, cos), self._node("Mul", swapped, sin))

    def _linear(self, state: str, matrix: Floats) -> str:
        """Multiply by a matrix of weights, with one scale for all activations."""
        # Processors without VNNI add each two products in 16 bits, so those must not overflow.
        largest = np.abs(np.hstack([matrix, matrix[:, ::2] + matrix[:, 1::2]])).max(axis=1)
        scales = largest / 127 + 1e-12
        codes = np.rint(matrix.T / scales).astype(np.int8)
        inputs = self._constant(codes), self._constant(scales)
        return self._node("DynamicQuantizeMatMul", state, *inputs, domain=_CONTRIB)

    def _linear_in_blocks(self, state: str, matrix: Floats) -> str:
        """Multiply by a matrix of weights, with a scale for each block of activations."""
        codes, scales = _quantized(matrix)
        rows, columns = codes.shape
        unsigned = (codes.astype(np.int16) + 128).astype(np.uint8).reshape(rows, -1, _BLOCK)
        inputs = self._constant(unsigned), self._constant(scales.repeat(columns // _BLOCK, axis=1))
        shape = {"K": columns, "N": rows, "bits": 8, "block_size": _BLOCK}
        return self._node("MatMulNBits", state, *inputs, domain=_CONTRIB, accuracy_level=4, **shape)

    def _norm(self, state: str, weight: Floats | None = None) -> str:
        """Normalize each token's state. Within the layers, `_reading` applies the weight."""
        scale = self._constant(np.ones_like(self._basis[0]) if weight is None else weight)
        return self._node("LayerNormalization", state, scale, epsilon=self._settings["norm_eps"])

    def _reading(self, name: str, norm: str) -> Floats:
        """Adapt a matrix to read the rotated state, and to apply the weight of its norm, if any."""
        matrix = self._weight(name)
        if f"{norm}.weight" in self._weights:
            matrix *= self._weight(norm)
        return matrix @ self._basis

    def _weight(self, name: str) -> Floats:
        """Take one of the published weights, as floats."""
        return self._weights.pop(f"{name}.weight").astype(np.float32)

    def _cut(self, table: NDArray[Any], axes: int) -> str:
        """Add a table by position, with its first axes cut to the text's length."""
        ends = self._node("Concat", *[self._length] * axes, axis=0)
        starts = self._ints(*[0] * axes)
        return self._node("Slice", self._constant(table.astype(np.float32)), starts, ends)

    def _split(self, tensor: str, parts: int, axis: int) -> list[str]:
        names = [f"node{len(self._nodes)}.{part}" for part in range(parts)]
        self._nodes.append(helper.make_node("Split", [tensor], names, axis=axis, num_outputs=parts))
        return names

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _ints(self, *values: int) -> str:
        return self._constant(np.array(values, np.int64))

    def _constant(self, array: ArrayLike) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name
