"""What runs on each level of the pyramid: the cheap gate, and the costly head."""

import mxnet as mx
from mxnet.gluon import nn

from gluonface.core.anchors import ANCHORS_PER_CELL, VALUES_PER_ANCHOR
from gluonface.core.zoo import PLAIN, PLAIN_HEADS, NetworkConfig
from gluonface.nn.context import WIRINGS, ContextModule
from gluonface.nn.deformable import DeformableConv
from gluonface.nn.layers import NormLayer, block_list, conv, normalized
from gluonface.nn.pyramid import BACKBONE_STRIDE

GATE_CHANNELS = 16
PRIOR_LOGIT = -4.6
"""A fresh network gives every anchor a score of 1%, so that the background does not swamp the first steps."""


@mx.init.register
class FacePrior(mx.init.Initializer):
    """Zero biases, except for the face logit that leads each anchor's values."""

    def _init_weight(self, name: str, array: mx.nd.NDArray) -> None:
        array[:] = 0
        array[::VALUES_PER_ANCHOR] = PRIOR_LOGIT


def _output(channels: int, kernel: int) -> nn.Conv2D:
    return nn.Conv2D(
        channels, kernel, padding=kernel // 2, weight_initializer=mx.init.Normal(0.01), bias_initializer=FacePrior()
    )


def gate(norm_layer: NormLayer) -> nn.HybridSequential:
    """Maps a level to (B, 1, H, W) logits that mark the cells that may hold a face."""
    return block_list([normalized(conv(GATE_CHANNELS, 1), norm_layer), _output(1, 3)])


def heads(config: NetworkConfig, norm_layer: NormLayer) -> list[nn.HybridSequential]:
    """For each level, a block that gives (B, 3 × 15, H, W) predictions.

    The levels share the context, deformable and output convolutions, but no normalisation. The class, box and landmark
    heads are the channels of one 1×1 convolution.
    """
    if config.context == PLAIN:
        return _build_plain_heads(config.strides, norm_layer)
    wiring = WIRINGS[config.context]
    context = wiring.convolutions(config.filters)
    last = DeformableConv(config.filters, config.max_offset) if config.deformable else conv(config.filters, 3)
    output = _output(ANCHORS_PER_CELL * VALUES_PER_ANCHOR, 1)
    blocks = []
    for stride in config.strides:
        smoothing = [normalized(conv(config.filters, 3), norm_layer)] if stride < BACKBONE_STRIDE else []
        blocks.append(
            block_list([*smoothing, ContextModule(wiring, context, norm_layer), normalized(last, norm_layer), output])
        )
    return blocks


def _build_plain_heads(strides: tuple[int, ...], norm_layer: NormLayer) -> list[nn.HybridSequential]:
    """The heads of `PLAIN_HEADS`. The levels of one group share their convolutions, but no normalisation."""
    blocks = []
    for group, widths in PLAIN_HEADS.items():
        convolutions = [conv(channels, 3) for channels in widths]
        output = _output(ANCHORS_PER_CELL * VALUES_PER_ANCHOR, 1)
        blocks += [
            block_list([*(normalized(convolution, norm_layer) for convolution in convolutions), output])
            for stride in strides
            if stride in group
        ]
    return blocks
