"""Channel pruning of a trained MobileNetV2 backbone, which preserves as much of its function as possible.

An expanded layer keeps the channels that best explain what its readers compute. A bottleneck is linear, so it keeps
its principal directions instead. Then each 1×1 convolution is fitted by least squares, first to last, to reproduce the
wide network's values from the narrow network's own inputs.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from mxnet import nd

from gluonface.core.graph import Graph, Node
from gluonface.core.model_file import ModelFile
from gluonface.core.tensor_file import Tensors

MAX_ROWS = 30_000
"""Cells of a map that statistics are taken from."""
RIDGE = 2e-3


@dataclass(frozen=True)
class ConvUnit:
    """A convolution, its normalisation, and what follows: ReLU6, the addition of `shortcut`, or nothing."""

    conv: Node
    norm: Node
    output: str
    activated: bool
    shortcut: str | None

    @property
    def source(self) -> str:
        return self.conv.inputs[0]

    @property
    def depthwise(self) -> bool:
        return self.conv.attributes["groups"] > 1

    def compute_preactivation(self, tensors: Tensors, maps: dict[str, nd.NDArray]) -> nd.NDArray:
        """The layer's values before any activation."""
        weight = tensors[self.conv.weights["weight"]]
        kernel = weight.shape[2:]
        x = nd.Convolution(
            maps[self.source],
            nd.array(weight),
            kernel=kernel,
            stride=(self.conv.attributes["stride"],) * 2,
            pad=(kernel[0] // 2,) * 2,
            num_filter=len(weight),
            num_group=len(weight) if self.depthwise else 1,
            no_bias=True,
        )
        statistics = (nd.array(tensors[self.norm.weights[role]]) for role in ("gamma", "beta", "mean", "variance"))
        x = nd.BatchNorm(x, *statistics, eps=self.norm.attributes["epsilon"], fix_gamma=False)
        return x + maps[self.shortcut] if self.shortcut else x

    def apply_activation(self, x: nd.NDArray) -> nd.NDArray:
        return x.clip(0, 6) if self.activated else x


def prune_channels(model: ModelFile, shapes: dict[str, tuple[int, ...]], pixels: np.ndarray) -> Tensors:
    """The model's weights with its backbone pruned to `shapes`, fitted on (B, 3, H, W) normalised training images."""
    layers = list(_iterate_units(model.graph))
    widths = {layer.output: shapes[layer.conv.weights["weight"]][0] for layer in layers}
    wide = {}
    maps = {layers[0].source: nd.array(pixels)}
    for layer in layers:
        values = layer.compute_preactivation(model.tensors, maps)
        wide[layer.output], maps[layer.output] = _sample_cells(values), layer.apply_activation(values)
    kept = _select_channels(layers, wide, widths)
    bases = _compute_bottleneck_bases(layers, wide, widths, model.tensors)

    tensors = dict(model.tensors)
    maps = {layers[0].source: nd.array(pixels)}
    for layer in layers:
        weight = tensors[layer.conv.weights["weight"]]
        if weight.shape[2] > 1:
            for name in (*layer.conv.weights.values(), *layer.norm.weights.values()):
                tensors[name] = tensors[name][kept[layer.output]]
        elif weight.shape[1] != widths[layer.source] or layer.output in bases:
            target = wide[layer.output]
            target = (
                target @ bases[layer.output]
                if layer.output in bases
                else target[:, kept.get(layer.output, slice(None))]
            )
            shortcut = _sample_cells(maps[layer.shortcut]) if layer.shortcut else 0
            tensors |= _fit_pointwise(layer, _sample_cells(maps[layer.source]), target - shortcut)
        maps[layer.output] = layer.apply_activation(layer.compute_preactivation(tensors, maps))
    return tensors


def _iterate_units(graph: Graph) -> Iterator[ConvUnit]:
    """The backbone and the lateral connections that read it."""
    consumers = {source: node for node in graph.nodes for source in node.inputs}
    for conv in graph.nodes:
        if conv.op == "conv" and conv.weights["weight"].startswith(("backbone.", "pyramid.laterals.")):
            norm = consumers[conv.name]
            after = consumers[norm.name]
            if after.op == "activation":
                yield ConvUnit(conv, norm, after.name, True, None)
            elif after.op == "add" and after.inputs[0] == norm.name:
                yield ConvUnit(conv, norm, after.name, False, after.inputs[1])
            else:
                yield ConvUnit(conv, norm, norm.name, False, None)


def _sample_cells(values: nd.NDArray) -> np.ndarray:
    """A (B, C, H, W) map as (cells, C); the same cells for every map of that size."""
    array = values.asnumpy()
    shape = (len(array), *array.shape[2:])
    cells = np.random.default_rng(0).permutation(np.prod(shape))[:MAX_ROWS]
    images, rows, columns = np.unravel_index(cells, shape)
    return array[images, :, rows, columns]


def _compute_covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return ((a - a.mean(0)).T @ (b - b.mean(0))).astype(np.float64) / len(a)


def _select_channels(layers: list[ConvUnit], wide: Tensors, widths: dict[str, int]) -> Tensors:
    """For each depthwise layer and the layer that feeds it, the channels to keep."""
    kept = {}
    for layer in layers:
        if layer.depthwise:
            readers = [r for r in layers if r.source in (layer.source, layer.output) and r is not layer]
            tasks = [(wide[r.source].clip(0, 6), wide[r.output] - wide.get(r.shortcut or "", 0)) for r in readers]
            kept[layer.source] = kept[layer.output] = select_predictive_channels(tasks, widths[layer.output])
    return kept


def select_predictive_channels(tasks: list[tuple[np.ndarray, np.ndarray]], count: int) -> np.ndarray:
    """Greedily pick `count` of C channels that explain the most of each task's (N, O) outputs from (N, C) inputs."""
    systems = [
        (_compute_covariance(x, x), _compute_covariance(x, y) / np.sqrt(y.var(0).sum() + 1e-12)) for x, y in tasks
    ]
    for inner, _ in systems:
        inner += np.eye(len(inner)) * (RIDGE * np.diag(inner).mean() + 1e-12)
    chosen: list[int] = []
    for _ in range(count):
        gains = np.sum([(cross**2).sum(1) / np.maximum(np.diag(inner), 1e-12) for inner, cross in systems], 0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        for inner, cross in systems:  # what remains once the new channel is known
            coefficients = inner[:, chosen[-1]] / inner[chosen[-1], chosen[-1]]
            cross -= np.outer(coefficients, cross[chosen[-1]])
            inner -= np.outer(coefficients, inner[chosen[-1]])
    return np.sort(chosen)


def _compute_bottleneck_bases(
    layers: list[ConvUnit], wide: Tensors, widths: dict[str, int], tensors: Tensors
) -> Tensors:
    """For each bottleneck a (wide, narrow) projection, one for all that residual connections join."""
    first: dict[str, str] = {}
    for layer in layers:
        if not layer.activated and layer.conv.weights["weight"].startswith("backbone."):
            first[layer.output] = first[layer.shortcut] if layer.shortcut else layer.output
    covariances: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
    sensitivity: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
    for reader in (layer for layer in layers if layer.source in first):
        gamma, variance = (tensors[reader.norm.weights[role]] for role in ("gamma", "variance"))
        weight = tensors[reader.conv.weights["weight"]][:, :, 0, 0].astype(np.float64)
        weight *= (gamma / np.sqrt(variance + reader.norm.attributes["epsilon"]))[:, None]
        key = first[reader.source]
        covariances[key] = covariances[key] + _compute_covariance(wide[reader.source], wide[reader.source])
        sensitivity[key] = sensitivity[key] + weight.T @ weight / (wide[reader.output].var(0).sum() + 1e-12)
    bases = {}
    for key, metric in sensitivity.items():
        values, vectors = np.linalg.eigh(metric)
        root = vectors * np.sqrt(values.clip(0))
        basis = root @ np.linalg.eigh(root.T @ covariances[key] @ root)[1][:, ::-1][:, : widths[key]]
        bases[key] = (basis / np.sqrt((wide[key] @ basis).var(0).mean() + 1e-12)).astype(np.float32)
    return {output: bases[key] for output, key in first.items()}


def _fit_pointwise(layer: ConvUnit, inputs: np.ndarray, target: np.ndarray) -> Tensors:
    """The weights and normalisation of a 1×1 layer that best maps (N, C) inputs to the (N, O) target."""
    inner = _compute_covariance(inputs, inputs)
    ridge = np.eye(len(inner)) * (RIDGE * np.diag(inner).mean() + 1e-12)
    weight = np.linalg.solve(inner + ridge, _compute_covariance(inputs, target)).T
    norms = np.linalg.norm(weight, axis=1) + 1e-12
    weight = (weight / norms[:, None]).astype(np.float32)
    outputs = inputs @ weight.T
    gamma = norms * np.sqrt(outputs.var(0) + layer.norm.attributes["epsilon"])
    norm = {"gamma": gamma, "beta": target.mean(0), "mean": outputs.mean(0), "variance": outputs.var(0)}
    tensors = {layer.norm.weights[role]: value.astype(np.float32) for role, value in norm.items()}
    return tensors | {layer.conv.weights["weight"]: weight[:, :, None, None]}
