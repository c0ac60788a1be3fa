"""The backbone of `pyramidkey_nano`: dense 3×3 convolutions, which a CPU runs faster than depthwise ones."""

from typing import Any

from mxnet.gluon import HybridBlock

from gluonface.core.zoo import PLAIN_STAGES, PLAIN_STEM_CHANNELS
from gluonface.nn.layers import NormLayer, Tensor, block_list, conv, normalized
from gluonface.nn.stages import StageList


class ResidualPair(HybridBlock):
    """Adds two 3×3 convolutions, the second without ReLU, to the (B, channels, H, W) input."""

    def __init__(self, channels: int, norm_layer: NormLayer) -> None:
        super().__init__()
        with self.name_scope():
            self.body = block_list([normalized(conv(channels, 3), norm_layer, relu) for relu in (True, False)])

    def hybrid_forward(self, F: Any, x: Tensor) -> Tensor:
        return self.body(x) + x


def build_plain_stages(width: float, norm_layer: NormLayer) -> StageList:
    """The layers of strides 4, 8, 16 and 32. Channel counts are multiplied by `width` and rounded to multiples of 8."""

    def scale_channels(channels: int) -> int:
        return max(round(channels * width / 8), 1) * 8

    stages = StageList()
    stages.add_layers(normalized(conv(scale_channels(PLAIN_STEM_CHANNELS), 3, 2), norm_layer), stride=2)
    for base_channels, pair_count, convolution_count in PLAIN_STAGES:
        channels = scale_channels(base_channels)
        stages.add_layers(normalized(conv(channels, 3, 2), norm_layer), stride=2)
        stages.add_layers(*(ResidualPair(channels, norm_layer) for _ in range(pair_count)))
        stages.add_layers(*(normalized(conv(channels, 3), norm_layer) for _ in range(convolution_count)))
    return stages
