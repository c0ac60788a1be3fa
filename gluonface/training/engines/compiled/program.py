"""A graph's forward and backward pass for one shape of batch."""

from collections import Counter

import cv2
import numpy as np

from gluonface.compiler.gradients.layout import Row, depth_of
from gluonface.compiler.shapes import HEAD_CHANNELS, Shape, infer_shapes
from gluonface.core.anchors import VALUES_PER_ANCHOR
from gluonface.core.graph import Graph, Node
from gluonface.core.tensor_file import Tensors
from gluonface.training.engines.compiled import convolutions, joins
from gluonface.training.engines.compiled.calls import CallList
from gluonface.training.engines.compiled.maps import Bias, Norm, TrainingMap
from gluonface.training.engines.compiled.memory import Arena
from gluonface.training.engines.compiled.weights import Weights
from gluonface.training.engines.schedule import schedule_nodes
from gluonface.training.mode import NORM_MOMENTUM, Mode

JOINS = {"add": joins.Add, "upsample_add": joins.UpsampleAdd, "concat": joins.Concat}


def can_compile(graph: Graph, tensors: Tensors) -> bool:
    """Whether there are kernels for every node. There are for MobileNet V1 and V2, and the plain backbone."""
    shapes, nodes = infer_shapes(graph, tensors), {node.name: node for node in graph.nodes}
    readers = Counter(name for node in graph.nodes for name in node.inputs)

    def is_sole_reader_of(node: Node, *ops: str) -> bool:
        before = nodes[node.inputs[0]]
        return before.op in ops and readers[before.name] == 1 and "bias" not in before.weights

    def has_kernel(node: Node) -> bool:
        match node.op:
            case "input":
                return True
            case "batch_norm":
                return is_sole_reader_of(node, "conv", "deform_conv")
            case "activation":
                return node.attributes["kind"] in ("relu", "relu6") and is_sole_reader_of(node, "batch_norm")
            case "concat":
                widths = (shapes[name].channels for name in (node.name, *node.inputs))
                return all(depth_of(channels) == channels for channels in widths)
        return _get_layer_type(node, tensors) is not None

    return all(map(has_kernel, graph.nodes))


def _get_layer_type(node: Node, tensors: Tensors) -> type[convolutions.CompiledLayer] | None:
    if node.op == "deform_conv":
        return convolutions.DeformableConvolution if len(node.inputs) == 2 else convolutions.WinogradConvolution
    if node.op != "conv":
        return JOINS.get(node.op)
    side, stride = tensors[node.weights["weight"]].shape[-1], node.attributes["stride"]
    if node.attributes["groups"] > 1:
        return convolutions.DepthwiseConvolution if side == 3 else None
    dense = {
        (1, 1): convolutions.PointwiseConvolution,
        (3, 1): convolutions.WinogradConvolution,
        (3, 2): convolutions.Im2colConvolution,
    }
    return dense.get((side, stride))


class Program:
    """Runs level i on the first `images[i]` crops of `size` × `size` pixels. Results are in `AnchorLayout`'s order."""

    def __init__(
        self, graph: Graph, weights: Weights, memory: Arena, mode: Mode, size: int, images: tuple[int, ...]
    ) -> None:
        self.weights, self._memory, self._mode, self._size = weights, memory, mode, size
        self._forward, self._backward = CallList(memory), CallList(memory)
        self._maps: dict[str, TrainingMap] = {}
        self._layers: list[convolutions.CompiledLayer] = []
        self._epilogues: dict[TrainingMap, Bias | Norm] = {}
        self._schedule = schedule = schedule_nodes(graph, mode, images)
        shapes = infer_shapes(graph, weights.values)
        for node in schedule.nodes:
            self._add(node, shapes[node.name], schedule.image_counts[node.name])
        heads = self._add_output([self._maps[level.head] for level in schedule.levels], HEAD_CHANNELS)
        self._outputs = heads, self._add_output([self._maps[level.gate] for level in schedule.levels], 1)
        self._add_backward()

    def forward(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(B, H, W, 3) RGB bytes to (A, 15) predictions and (cells,) gate logits, which the next call overwrites."""
        for crop, values in zip(crops, self._image.values, strict=True):
            values[:] = cv2.cvtColor(crop, cv2.COLOR_RGB2RGBA)
        self.weights.pack_weights()
        self._forward.run()
        (values, _), (gates, _) = self._outputs
        return values.reshape(-1, VALUES_PER_ANCHOR), gates.reshape(-1)

    def backward(self, by_values: np.ndarray, by_gates: np.ndarray) -> None:
        """From the gradients of the last `forward`'s results to those of the weights."""
        for (flat, _), gradient in zip(self._outputs, (by_values, by_gates), strict=True):
            flat[:] = gradient.reshape(flat.shape)
        self._backward.run()
        self.weights.unpack_gradients()

    def _add(self, node: Node, shape: Shape, images: int) -> None:
        sources = [self._maps[name] for name in node.inputs]
        if node.op == "batch_norm":
            momentum = None if self._mode.frozen_norm else NORM_MOMENTUM
            result = self._add_epilogue(sources[0], Norm(sources[0], node, self.weights, momentum))
        elif node.op == "activation":
            result = sources[0]
            result.set_limits(0, 6 if node.attributes["kind"] == "relu6" and not self._mode.plain_relu else np.inf)
        else:
            side = -(-self._size >> shape.shift)
            result = TrainingMap(
                self._memory.allocate_persistent((images, side, side, depth_of(shape.channels))), shape.channels
            )
            if node.op == "input":
                self._image, (scale, shift) = result, result.get_rows(Row.SCALE, Row.SHIFT)
                scale[:] = 1 / np.array(node.attributes["std"])
                shift[:] = -scale * node.attributes["mean"]
            else:
                self._add_layer(node, sources, result)
        self._maps[node.name] = result

    def _add_layer(self, node: Node, sources: list[TrainingMap], result: TrainingMap) -> None:
        if node.name in self._schedule.detached:
            original, sources = sources[0], [sources[0].clone_with_own_table()]
            self._forward.add(np.copyto, sources[0].table, original.table)
        layer_type = _get_layer_type(node, self.weights.values)
        assert layer_type
        self._layers.append(layer_type(node, sources, result, self.weights))
        self._forward.add(result.table[Row.SUM :].fill, 0)
        self._layers[-1].forward(self._forward)
        if "bias" in node.weights:
            self._add_epilogue(result, Bias(result, node.weights["bias"], self.weights))

    def _add_epilogue(self, result: TrainingMap, epilogue: Bias | Norm) -> TrainingMap:
        self._epilogues[result] = epilogue
        self._forward.add(epilogue.forward)
        return result

    def _add_output(
        self, maps: list[TrainingMap], channels: int
    ) -> tuple[np.ndarray, list[tuple[TrainingMap, np.ndarray]]]:
        """A (cells, channels) array that the forward pass fills, and each map's part of it."""
        counts = [each.values[..., 0].size for each in maps]
        flat, parts = self._memory.allocate_persistent((sum(counts), channels)), []
        for each, part in zip(maps, np.split(flat, np.cumsum(counts[:-1], dtype=int)), strict=True):
            parts.append((each, part.reshape(*each.values.shape[:3], channels)))
            self._forward.add(np.add, each.values[..., :channels], *each.get_rows(Row.SHIFT), parts[-1][1])
        return flat, parts

    def _add_backward(self) -> None:
        calls, outputs = self._backward, {each: part for _, parts in self._outputs for each, part in parts}
        for layer in reversed(self._layers):
            result = layer.result
            if result in outputs:
                with self._memory.scratch(result.values.shape) as (whole,):
                    calls.add(whole.fill, 0)
                    calls.add(np.copyto, whole[..., : result.channels], outputs[result])
                    calls.add_transfer("deposit", result, whole)
            if result in self._epilogues:
                calls.add(self._epilogues[result].backward)
            layer.backward(calls)
            assert result.gradient is not None
            self._memory.release_buffer(result.gradient)
