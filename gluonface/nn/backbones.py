"""The backbones by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mxnet.gluon import HybridBlock, nn

from gluonface.core.zoo import PLAIN, NetworkConfig
from gluonface.nn.layers import NormLayer, Tensor, block_list
from gluonface.nn.mobilenet import build_v1_stages, build_v2_stages
from gluonface.nn.mobilenet_v3 import LARGE_BLOCKS, SMALL_BLOCKS, build_v3_stages
from gluonface.nn.plain import build_plain_stages
from gluonface.nn.resnet import build_resnet_stages
from gluonface.nn.stages import StageList

STAGE_BUILDERS: dict[str, Callable[[float, NormLayer], StageList]] = {
    PLAIN: build_plain_stages,
    "mnetv1": build_v1_stages,
    "mnetv2": build_v2_stages,
    "mnetv3_small": partial(build_v3_stages, SMALL_BLOCKS),
    "mnetv3_large": partial(build_v3_stages, LARGE_BLOCKS),
    "resnet101_v2": partial(build_resnet_stages, (3, 4, 23, 3)),
    "resnet152_v2": partial(build_resnet_stages, (3, 8, 36, 3)),
}


class Backbone(HybridBlock):
    """Maps (B, 3, H, W) images to the last tensor of each of the strides 4, 8, 16 and 32."""

    def __init__(self, config: NetworkConfig, norm_layer: NormLayer = nn.BatchNorm) -> None:
        super().__init__()
        with self.name_scope():
            stages = STAGE_BUILDERS[config.backbone](config.width, norm_layer).stages
            self.stages = block_list([block_list(stage) for stage in stages])

    def hybrid_forward(self, F: Any, x: Tensor) -> list[Tensor]:
        taps = []
        for stage in self.stages:
            x = stage(x)
            taps.append(x)
        return taps
