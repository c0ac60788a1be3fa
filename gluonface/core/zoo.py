"""The names and settings of the PyramidKey networks, readable without MXNet."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from gluonface.core.errors import InputError

PIXEL_MEAN = (123.675, 116.28, 103.53)
PIXEL_STD = (58.395, 57.12, 57.375)
"""GluonCV's ImageNet normalisation, on the 0-255 scale."""

CONTEXTS = ("ssh", "ssh2", "rssh", "rssh2", "retina", "retina2", "dense", "dense2", "basic1", "basic2")
"""The paper's context modules."""
STRIDES = {6: (4, 8, 16, 32, 64, 128), 3: (8, 16, 32)}

PLAIN = "plain"
"""The `backbone` and the `context` of `pyramidkey_nano`, which the three constants below describe."""
PLAIN_STEM_CHANNELS = 8
PLAIN_STAGES = ((16, 0, 0), (32, 1, 0), (48, 1, 1), (64, 1, 0))
"""For strides 4 to 32: the channels, and how many residual pairs and 3×3 convolutions follow the one of stride 2."""
PLAIN_HEADS = {(4, 8): (32, 48, 64), (16, 32, 64, 128): (64, 64, 96)}
"""By the strides that share a head: the channels of each 3×3 convolution before the output."""


@dataclass(frozen=True)
class NetworkConfig:
    """Everything that decides a network's shape.

    Attributes:
        backbone: The ImageNet architecture that gives the features, or `PLAIN`.
        width: The backbone's width multiplier.
        filters: The channels of the pyramid and the context module.
        context: One of `CONTEXTS`, or `PLAIN`.
        levels: 6 for strides 4 to 128, or 3 for strides 8 to 32.
        deformable: Whether the convolution after the context module is deformable or plain.
        max_offset: How far, in cells, a deformable tap may move. The bound tells sparse execution which cells it needs.
    """

    backbone: str
    width: float
    filters: int
    context: str = "retina2"
    levels: int = 6
    deformable: bool = True
    max_offset: float = 1.0

    def __post_init__(self) -> None:
        if self.context not in (*CONTEXTS, PLAIN):
            raise InputError(f"context is {self.context!r}; choose from {', '.join(CONTEXTS)}, {PLAIN}")
        if self.context == PLAIN and self.deformable:
            raise InputError(f"context={PLAIN!r} has no deformable convolution, so it needs deformable=False")
        if self.levels not in STRIDES:
            raise InputError(f"levels is {self.levels!r}; choose 6 or 3")
        if self.filters < 8 or self.filters % 8:
            raise InputError(f"filters is {self.filters}; it must be a positive multiple of 8")
        if not 0 < self.max_offset < math.inf:
            raise InputError(f"max_offset is {self.max_offset}; it must be a positive number of cells")
        if not 0.125 <= self.width <= 2 or (self.backbone.startswith("resnet") and self.width != 1):
            raise InputError(f"width is {self.width}; it must be from 0.125 to 2, and 1 for a ResNet")

    @property
    def strides(self) -> tuple[int, ...]:
        return STRIDES[self.levels]


class ZooEntry(NamedTuple):
    """A named network, with its trained parameters and the GFLOP of a dense 640×480 frame. A test recounts both."""

    config: NetworkConfig
    parameters: int
    gflop: float


MODELS = {
    "pyramidkey_mnetv1_025": ZooEntry(NetworkConfig("mnetv1", 0.25, 64), 530_622, 7.3),
    "pyramidkey_mnetv1_100": ZooEntry(NetworkConfig("mnetv1", 1.0, 128), 4_541_358, 32.7),
    "pyramidkey_mnetv2_025": ZooEntry(NetworkConfig("mnetv2", 0.25, 64), 619_654, 7.2),
    "pyramidkey_mnetv2_100": ZooEntry(NetworkConfig("mnetv2", 1.0, 128), 3_593_070, 29.4),
    "pyramidkey_mnetv3_small": ZooEntry(NetworkConfig("mnetv3_small", 1.0, 64), 1_279_886, 7.6),
    "pyramidkey_mnetv3_large": ZooEntry(NetworkConfig("mnetv3_large", 1.0, 128), 4_309_406, 28.1),
    "pyramidkey_resnet101_v2": ZooEntry(NetworkConfig("resnet101_v2", 1.0, 256, "retina"), 47_716_142, 194.5),
    "pyramidkey_resnet152_v2": ZooEntry(NetworkConfig("resnet152_v2", 1.0, 256, "retina"), 63_359_790, 239.9),
    "pyramidkey_nano": ZooEntry(NetworkConfig(PLAIN, 1.0, 32, PLAIN, deformable=False), 401_832, 3.6),
}


def get_model_list() -> list[str]:
    """The names that `get_model` knows."""
    return list(MODELS)


def model_config(name: str, **settings: Any) -> NetworkConfig:
    """The configuration of a zoo name, with some of its settings replaced."""
    if name.lower() not in MODELS:
        raise InputError(f"{name!r} is not in the zoo; choose from {', '.join(MODELS)}")
    known = [field.name for field in fields(NetworkConfig) if field.name != "backbone"]
    if unknown := sorted(set(settings) - set(known)):
        raise InputError(f"{unknown[0]!r} is no setting of a network; choose from {', '.join(known)}")
    return replace(MODELS[name.lower()].config, **settings)
