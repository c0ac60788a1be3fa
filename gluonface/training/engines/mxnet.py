"""The network in the form that MXNet trains fastest.

oneDNN has quick kernels only for multiples of 16 channels, and MobileNetV2-0.25 has 4, 6, 36 and the like. So training
adds channels whose weights are zero. Their gradients are zero too, and they are dropped again on saving.
"""

import json
from typing import Any

import mxnet as mx
import numpy as np
from mxnet.gluon import ParameterDict, SymbolBlock

from gluonface.core.anchors import ANCHORS_PER_CELL, VALUES_PER_ANCHOR
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.data.normalize import normalize_images
from gluonface.model_zoo.network import PyramidKey, parameter_shapes
from gluonface.nn.decoding import per_anchor
from gluonface.nn.deformable import Sampling
from gluonface.nn.layers import CHANNEL_BLOCK
from gluonface.training.engines.base import Engine, Outputs
from gluonface.training.mode import Mode


class MxnetEngine(Engine):
    """Runs on MXNet's operators: on any device, with any backbone."""

    has_static_memory = False

    def __init__(self, net: PyramidKey, devices: list[mx.Context]) -> None:
        self._net = net
        originals = net.named_parameters()
        # The pyramid and the heads keep their widths: zeros in the middle of a concatenation would shift channels.
        self._padded = {p.name for name, p in originals.items() if name.startswith(("backbone.", "gates."))}
        self._padded.update(head[-1].weight.name for head in net.heads)
        super().__init__(net, devices, parameter_shapes(self.symbol(Mode(Sampling.NATIVE), None)))
        self._shared = ParameterDict()
        self._shared.update({parameter.name: parameter for parameter in self.parameters.values()})
        self._blocks: dict[tuple[Mode, int, tuple[int, ...]], SymbolBlock] = {}

    def forward(self, images: list[np.ndarray], mode: Mode, layout: AnchorLayout) -> Outputs:
        block = self.block(mode, layout.size, layout.images)
        # Every input goes first: a copy could wait for ever behind a pass that waits in a synchronized BatchNorm.
        inputs = [mx.nd.array(normalize_images(own), device) for own, device in zip(images, self.devices, strict=True)]
        return [block(pixels) for pixels in inputs]

    def block(self, mode: Mode, size: int, images: tuple[int, ...]) -> SymbolBlock:
        """Maps (B, 3, size, size) pixels to (A, 15) predictions and (cells,) gate logits, in `AnchorLayout`'s order."""
        key = mode, size, images
        if key not in self._blocks:
            self._blocks = {other: block for other, block in self._blocks.items() if other[0] == mode}
            block = SymbolBlock(self.symbol(mode, images), mx.sym.var("data", dtype="float32"), self._shared)
            # Each pass is one task for MXNet's engine. Synchronized BatchNorm deadlocks if devices are free to run the
            # levels in different orders.
            whole = dict.fromkeys(("forward_bulk_size", "backward_bulk_size"), 1_000_000)
            block.hybridize(static_alloc=True, static_shape=True, **whole)
            self._blocks[key] = block
        return self._blocks[key]

    def symbol(self, mode: Mode, images: tuple[int, ...] | None) -> mx.sym.Symbol:
        gates, heads = self._net.symbols(mode.sampling, images, mode.detached_gate)
        channels = ANCHORS_PER_CELL * VALUES_PER_ANCHOR
        values = (per_anchor(mx.sym, head.slice_axis(axis=1, begin=0, end=channels)).reshape((-3, 0)) for head in heads)
        logits = (gate.slice_axis(axis=1, begin=0, end=1).reshape(-1) for gate in gates)
        outputs = [mx.sym.cast(mx.sym.concat(*parts, dim=0), "float32") for parts in (values, logits)]
        description = json.loads(mx.sym.Group(outputs).tojson(remove_amp_cast=False))
        names: list[str] = []
        for node in description["nodes"]:
            inputs = [names[index] for index, *_ in node["inputs"]]
            names.append(inputs[0] if node["op"] == "amp_cast" else node["name"])
            self._adapt(node, inputs, mode)
        return mx.sym.load_json(json.dumps(description))

    def _adapt(self, node: dict[str, Any], inputs: list[str], mode: Mode) -> None:
        settings = node.setdefault("attrs", {})
        if node["op"] == "null" and "deformableconv" not in node["name"]:  # the sampled form cannot infer its shapes
            settings.pop("__shape__", None)
        elif node["op"] == "Convolution" and self._padded.intersection(inputs):
            settings["num_filter"] = str(-(-int(settings["num_filter"]) // CHANNEL_BLOCK) * CHANNEL_BLOCK)
            if settings["num_group"] != "1":
                settings["num_group"] = settings["num_filter"]
        elif node["op"].endswith("BatchNorm") and mode.frozen_norm:
            settings["use_global_stats"] = "True"
        elif node["op"] == "clip" and mode.plain_relu:
            node.update(op="Activation", attrs={"act_type": "relu"})
