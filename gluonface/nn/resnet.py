"""The feature layers of ResNet V2, with GluonCV's weight order."""

from gluoncv.model_zoo.resnet import BottleneckV2
from mxnet.gluon import nn

from gluonface.nn.layers import NormLayer, block_list, conv
from gluonface.nn.stages import StageList

STEM_CHANNELS = 64
GROUPS = ((256, 1), (512, 2), (1024, 2), (2048, 2))
"""Each group's output channels, and the stride of its first block."""


def build_resnet_stages(block_counts: tuple[int, ...], width: float, norm_layer: NormLayer) -> StageList:
    """`block_counts` has one entry for each of `GROUPS`. `width` is always 1."""
    stages = StageList()
    stages.add_layers(norm_layer(scale=False, center=False))
    stages.add_layers(conv(STEM_CHANNELS, 7, 2), norm_layer(), nn.Activation("relu"), stride=2)
    stages.add_layers(nn.MaxPool2D(3, 2, 1), stride=2)
    for (channels, stride), block_count in zip(GROUPS, block_counts, strict=True):
        blocks = [BottleneckV2(channels, stride, downsample=True, norm_layer=norm_layer)]
        blocks += [BottleneckV2(channels, 1, norm_layer=norm_layer) for _ in range(block_count - 1)]
        stages.add_layers(block_list(blocks), stride=stride)
    stages.add_layers(norm_layer(), nn.Activation("relu"))
    return stages
