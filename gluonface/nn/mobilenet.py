"""The feature layers of MobileNet V1 and V2, with GluonCV's channel counts and weight order."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gluoncv.nn import ReLU6
from mxnet.gluon import HybridBlock, nn

from gluonface.nn.layers import NormLayer, Tensor, block_list, conv
from gluonface.nn.stages import StageList

STEM_CHANNELS = 32
V1_GROUPS = ((64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2))
"""Each group's output channels, its block count, and the stride of its first block."""
V2_GROUPS = ((16, 1, 1, 1), (24, 2, 2, 6), (32, 3, 2, 6), (64, 4, 2, 6), (96, 3, 1, 6), (160, 3, 2, 6), (320, 1, 1, 6))
"""The same, and the expansion factor."""
V2_OUTPUT_CHANNELS = 1280


class InvertedResidual(HybridBlock):
    """A MobileNetV2 block of stride 1."""

    def __init__(self, layers: list[HybridBlock], has_shortcut: bool) -> None:
        super().__init__()
        self.out = block_list(layers)
        self._has_shortcut = has_shortcut

    def hybrid_forward(self, F: Any, x: Tensor) -> Tensor:
        return self.out(x) + x if self._has_shortcut else self.out(x)


def build_v1_stages(width: float, norm_layer: NormLayer) -> StageList:
    build_unit = partial(_build_unit, norm_layer, partial(nn.Activation, "relu"))
    stages = StageList()
    channels = int(STEM_CHANNELS * width)
    stages.add_layers(*build_unit(conv(channels, 3, 2)), stride=2)
    for base_channels, block_count, first_stride in V1_GROUPS:
        for stride in (first_stride, *[1] * (block_count - 1)):
            stages.add_layers(*build_unit(conv(channels, 3, stride, groups=channels)), stride=stride)
            channels = int(base_channels * width)
            stages.add_layers(*build_unit(conv(channels, 1)))
    return stages


def build_v2_stages(width: float, norm_layer: NormLayer) -> StageList:
    """A block of stride 2 is split after its expansion, so that the pyramid reads the expanded feature map."""
    build_unit = partial(_build_unit, norm_layer, ReLU6)
    stages = StageList()
    input_channels = int(STEM_CHANNELS * width)
    stages.add_layers(*build_unit(conv(input_channels, 3, 2)), stride=2)
    for base_channels, block_count, first_stride, factor in V2_GROUPS:
        channels = int(base_channels * width)
        for stride in (first_stride, *[1] * (block_count - 1)):
            expanded_channels = input_channels * factor
            expansion = build_unit(conv(expanded_channels, 1)) if factor > 1 else []
            depthwise = build_unit(conv(expanded_channels, 3, stride, groups=expanded_channels))
            projection = [conv(channels, 1), norm_layer()]
            if stride == 1:
                stages.add_layers(InvertedResidual([*expansion, *depthwise, *projection], input_channels == channels))
            else:
                stages.add_layers(*expansion)
                stages.add_layers(*depthwise, *projection, stride=stride)
            input_channels = channels
    stages.add_layers(*build_unit(conv(int(V2_OUTPUT_CHANNELS * max(width, 1)), 1)))
    return stages


def _build_unit(norm_layer: NormLayer, activation: Callable[[], HybridBlock], layer: HybridBlock) -> list[HybridBlock]:
    return [layer, norm_layer(), activation()]
