"""The feature layers of MobileNetV3, with GluonCV's channel counts and weight order."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from gluoncv.nn import HardSigmoid, HardSwish
from mxnet.gluon import HybridBlock, nn

from gluonface.nn.layers import NormLayer, Tensor, conv
from gluonface.nn.stages import StageList

ReLU = partial(nn.Activation, "relu")
BlockSpec = tuple[int, int, int, bool, Callable[[], HybridBlock], int]
"""Kernel size, expanded channels, output channels, squeeze-and-excitation, activation, stride."""
STEM_CHANNELS = 16
SMALL_BLOCKS: tuple[BlockSpec, ...] = (
    (3, 16, 16, True, ReLU, 2),
    (3, 72, 24, False, ReLU, 2),
    (3, 88, 24, False, ReLU, 1),
    (5, 96, 40, True, HardSwish, 2),
    *[(5, 240, 40, True, HardSwish, 1)] * 2,
    (5, 120, 48, True, HardSwish, 1),
    (5, 144, 48, True, HardSwish, 1),
    (5, 288, 96, True, HardSwish, 2),
    *[(5, 576, 96, True, HardSwish, 1)] * 2,
)
LARGE_BLOCKS: tuple[BlockSpec, ...] = (
    (3, 16, 16, False, ReLU, 1),
    (3, 64, 24, False, ReLU, 2),
    (3, 72, 24, False, ReLU, 1),
    (5, 72, 40, True, ReLU, 2),
    *[(5, 120, 40, True, ReLU, 1)] * 2,
    (3, 240, 80, False, HardSwish, 2),
    (3, 200, 80, False, HardSwish, 1),
    *[(3, 184, 80, False, HardSwish, 1)] * 2,
    (3, 480, 112, True, HardSwish, 1),
    (3, 672, 112, True, HardSwish, 1),
    (5, 672, 160, True, HardSwish, 2),
    *[(5, 960, 160, True, HardSwish, 1)] * 2,
)


class NamedSequence(HybridBlock):
    """Runs `layers` in order. Their names become part of their weights' names."""

    def __init__(self, has_shortcut: bool = False, **layers: HybridBlock) -> None:
        super().__init__()
        self._has_shortcut = has_shortcut
        self._layers = layers.values()
        for name, layer in layers.items():
            self.register_child(layer, name)

    def hybrid_forward(self, F: Any, x: Tensor) -> Tensor:
        result = x
        for layer in self._layers:
            result = layer(result)
        return x + result if self._has_shortcut else result


class SqueezeExcitation(NamedSequence):
    """Scales each channel by a function of all channels' global means."""

    def __init__(self, channels: int) -> None:
        super().__init__(
            pool=nn.GlobalAvgPool2D(),
            conv1=nn.Conv2D(_round_channels(channels // 4), 1),
            act1=ReLU(),
            conv2=nn.Conv2D(channels, 1),
            act2=HardSigmoid(),
        )

    def hybrid_forward(self, F: Any, x: Tensor) -> Tensor:
        return F.broadcast_mul(x, super().hybrid_forward(F, x))


def build_v3_stages(blocks: tuple[BlockSpec, ...], width: float, norm_layer: NormLayer) -> StageList:
    """A block of stride 2 is split after its expansion, so that the pyramid reads the expanded feature map."""
    stages = StageList()
    stages.add_layers(conv(_round_channels(STEM_CHANNELS * width), 3, 2), norm_layer(), HardSwish(), stride=2)
    input_channels = STEM_CHANNELS  # unscaled, as in GluonCV: it decides whether the first block has a shortcut
    for kernel, base_expanded, base_channels, has_excitation, activation, stride in blocks:
        expanded, channels = _round_channels(base_expanded * width), _round_channels(base_channels * width)
        expansion = {}
        if expanded != channels:
            expansion["expand"] = NamedSequence(conv=conv(expanded, 1), bn=norm_layer(), act=activation())
        depthwise = conv(expanded, kernel, stride, groups=expanded)
        layers = {"conv1": NamedSequence(conv=depthwise, bn=norm_layer(), act=activation())}
        if has_excitation:
            layers["se"] = SqueezeExcitation(expanded)
        layers["conv2"] = NamedSequence(conv=conv(channels, 1), bn=norm_layer())
        if stride == 1:
            stages.add_layers(NamedSequence(input_channels == channels, **expansion, **layers))
        else:
            stages.add_layers(*expansion.values())
            stages.add_layers(*layers.values(), stride=stride)
        input_channels = channels
    stages.add_layers(conv(expanded, 1), norm_layer(), HardSwish())
    return stages


def _round_channels(channels: float) -> int:
    return math.ceil(channels / 8) * 8
