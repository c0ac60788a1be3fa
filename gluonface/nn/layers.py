"""Convolution and normalisation, as all parts of a network use them."""

from collections.abc import Callable

import mxnet as mx
from mxnet.gluon import HybridBlock, nn

Tensor = mx.nd.NDArray | mx.sym.Symbol
NormLayer = Callable[..., HybridBlock]
CHANNEL_BLOCK = 16
"""oneDNN, MXNet's CPU library, stores channels in blocks of this many."""


def conv(channels: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Conv2D:
    """A convolution without bias that maps a side of n to ceil(n / stride)."""
    return nn.Conv2D(channels, kernel, stride, kernel // 2, groups=groups, use_bias=False)


def normalized(layer: HybridBlock, norm_layer: NormLayer, relu: bool = True) -> nn.HybridSequential:
    """`layer`, which several levels may share, followed by a normalisation of its own."""
    block = nn.HybridSequential()
    block.add(layer, norm_layer())
    if relu:
        block.add(nn.Activation("relu"))
    return block


def block_list(blocks: list[HybridBlock]) -> nn.HybridSequential:
    """A container that registers `blocks`, to be indexed rather than called."""
    container = nn.HybridSequential()
    container.add(*blocks)
    return container
