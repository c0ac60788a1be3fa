"""Evaluates a model's graph with PyTorch operators, so that autograd gives its gradients."""

from collections import Counter
from collections.abc import Mapping

import torch
from torch.nn import functional

from gluonface.core.anchors import VALUES_PER_ANCHOR
from gluonface.core.graph import Graph, Node
from gluonface.nn.deformable import TAPS, Sampling
from gluonface.training.engines.schedule import schedule_nodes
from gluonface.training.mode import Mode

ACTIVATIONS = {
    "relu": functional.relu,
    "relu6": functional.relu6,
    "hard_sigmoid": functional.hardsigmoid,
    "hard_swish": functional.hardswish,
}
Tensors = Mapping[str, torch.Tensor]
NormSampleCounts = dict[tuple[str, str], int]


class GraphInterpreter:
    """Runs level i on the first `image_counts[i]` images of a batch, with channels-last feature maps of `dtype`.

    Attributes:
        norm_sample_counts: By the names of each BatchNorm's mean and variance, the last batch's values per channel.
    """

    def __init__(self, graph: Graph, mode: Mode, image_counts: tuple[int, ...], dtype: torch.dtype) -> None:
        self._mode = mode
        self._dtype = dtype
        self._schedule = schedule_nodes(graph, mode, image_counts)
        nodes = {node.name: node for node in self._schedule.nodes}
        reader_counts = Counter(name for node in nodes.values() for name in node.inputs)
        # A frozen BatchNorm is folded into the weights of its convolution, which saves passes over the feature map.
        self._folded_norms = {
            node.inputs[0]: node
            for node in nodes.values()
            if mode.frozen_norm
            and node.op == "batch_norm"
            and nodes[node.inputs[0]].op == "conv"
            and "bias" not in nodes[node.inputs[0]].weights
            and reader_counts[node.inputs[0]] == 1
        }
        self.norm_sample_counts: NormSampleCounts = {}

    def run_graph(self, images: torch.Tensor, weights: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        """(B, H, W, 3) uint8 RGB images to float32 (A, 15) predictions and (cells,) gate logits.

        Unless BatchNorm is frozen, its statistics in `weights` are replaced by the batch's mean and unbiased variance.
        """
        schedule = self._schedule
        maps: dict[str, torch.Tensor] = {}
        for node in schedule.nodes:
            count = schedule.image_counts[node.name]
            inputs = [maps[name] if len(maps[name]) == count else maps[name][:count] for name in node.inputs]
            if node.name in schedule.detached:
                inputs = [inputs[0].detach()]
            maps[node.name] = self._evaluate_node(node, inputs or [images], weights)
        heads = [maps[level.head].permute(0, 2, 3, 1).reshape(-1, VALUES_PER_ANCHOR) for level in schedule.levels]
        gates = [maps[level.gate].reshape(-1) for level in schedule.levels]
        return torch.cat(heads).float(), torch.cat(gates).float()

    def _evaluate_node(self, node: Node, inputs: list[torch.Tensor], weights: Tensors) -> torch.Tensor:
        x, attributes = inputs[0], node.attributes
        match node.op:
            case "input":
                mean, std = torch.tensor([attributes["mean"], attributes["std"]]).to(x.device, non_blocking=True)
                return torch.addcmul(-mean / std, x, 1 / std).to(self._dtype).permute(0, 3, 1, 2)
            case "deform_conv" if self._mode.sampling is not Sampling.NON_DEFORMABLE:
                return convolve_deformable(x, inputs[1], weights[node.weights["weight"]], attributes["max_offset"])
            case "conv" | "deform_conv":
                return self._convolve(node, x, weights)
            case "batch_norm":
                return x if node.inputs[0] in self._folded_norms else self._normalize(node, x, weights)
            case "activation":
                kind = attributes["kind"]
                return ACTIVATIONS["relu" if kind == "relu6" and self._mode.plain_relu else kind](x)
            case "add":
                return x + inputs[1]
            case "concat":
                return torch.cat(inputs, 1)
            case "upsample_add":
                upsampled = functional.interpolate(inputs[1], scale_factor=2)
                return x + (upsampled if upsampled.shape == x.shape else upsampled[..., : x.shape[2], : x.shape[3]])
            case "max_pool":
                return functional.max_pool2d(x, 3, 2, 1)
            case "global_pool":
                return x.mean((2, 3), keepdim=True)
            case "scale":
                return x * inputs[1]
        raise NotImplementedError(f"node {node.name!r} has the unknown operation {node.op!r}")

    def _convolve(self, node: Node, x: torch.Tensor, weights: Tensors) -> torch.Tensor:
        weight = weights[node.weights["weight"]]
        bias = weights[node.weights["bias"]] if "bias" in node.weights else None
        if norm := self._folded_norms.get(node.name):
            gamma, beta, mean, variance = _get_norm_weights(norm, weights)
            scale = gamma * torch.rsqrt(variance + norm.attributes["epsilon"])
            weight = weight * scale.view(-1, 1, 1, 1)
            bias = torch.addcmul(beta, mean, scale, value=-1)
        return functional.conv2d(
            x,
            weight.to(x.dtype, memory_format=torch.channels_last),
            None if bias is None else bias.to(x.dtype),
            stride=node.attributes.get("stride", 1),
            padding=weight.shape[2] // 2,
            groups=node.attributes.get("groups", 1),
        )

    def _normalize(self, node: Node, x: torch.Tensor, weights: Tensors) -> torch.Tensor:
        uses_batch = not self._mode.frozen_norm
        if uses_batch:
            self.norm_sample_counts[node.weights["mean"], node.weights["variance"]] = x.numel() // x.shape[1]
        return torch.batch_norm(x, *_get_norm_weights(node, weights), uses_batch, 1, node.attributes["epsilon"], True)


def _get_norm_weights(node: Node, weights: Tensors) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    names = node.weights
    return weights[names["gamma"]], weights[names["beta"]], weights[names["mean"]], weights[names["variance"]]


def convolve_deformable(x: torch.Tensor, field: torch.Tensor, weight: torch.Tensor, max_offset: float) -> torch.Tensor:
    """The `deform_conv` of `gluonface.core.graph`, for (B, C, H, W) `x` and a (B, 27, H, W) `field`.

    Sampling is in float32, since bfloat16 cannot represent the coordinates.
    """
    batch_size, channels, height, width = x.shape
    field = field.float()
    offsets = (max_offset * torch.tanh(field[:, : 2 * TAPS] / max_offset)).unflatten(1, (TAPS, 2))
    masks = 2 * torch.sigmoid(field[:, 2 * TAPS :])
    taps = torch.arange(TAPS, device=x.device).view(TAPS, 1, 1)
    rows = offsets[:, :, 0] + (torch.arange(height, device=x.device).view(-1, 1) + taps // 3 - 1)
    columns = offsets[:, :, 1] + (torch.arange(width, device=x.device) + taps % 3 - 1)
    grid = torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], -1).flatten(1, 2)
    samples = functional.grid_sample(x.float().contiguous(), grid, align_corners=False).to(x.dtype)
    weighted = samples.view(batch_size, channels, TAPS, -1) * masks.to(x.dtype).reshape(batch_size, 1, TAPS, -1)
    result = torch.bmm(weight.to(x.dtype).flatten(1).expand(batch_size, -1, -1), weighted.flatten(1, 2))
    return result.view(batch_size, -1, height, width).contiguous(memory_format=torch.channels_last)
