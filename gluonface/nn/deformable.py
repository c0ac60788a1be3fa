"""The modulated deformable 3×3 convolution (Zhu et al. 2018), with bounded offsets."""

import enum
from typing import Any

from mxnet import autograd
from mxnet.gluon import HybridBlock, nn

from gluonface.nn.layers import Tensor

TAPS = 9


class Sampling(enum.Enum):
    """How the convolution reads its input."""

    NATIVE = enum.auto()
    """MXNet's own operator, which has a gradient on GPUs only."""
    PORTABLE = enum.auto()
    """The same values from bilinear samplers, which have a gradient everywhere."""
    NON_DEFORMABLE = enum.auto()
    """A plain convolution: much cheaper, and the same as long as the field's weights are zero."""


class DeformableConv(HybridBlock):
    """Maps (B, C, H, W) to (B, C, H, W). A fresh block equals a plain convolution.

    Attributes:
        sampling: None picks `PORTABLE` for training and `NATIVE` for inference.
    """

    def __init__(self, channels: int, max_offset: float) -> None:
        super().__init__()
        self._channels = channels
        self._max_offset = max_offset
        self.sampling: Sampling | None = None
        with self.name_scope():
            self.field = nn.Conv2D(3 * TAPS, 3, padding=1, in_channels=channels, weight_initializer="zeros")
            self.weight = self.params.get("weight", shape=(channels, channels, 3, 3))

    def hybrid_forward(self, F: Any, x: Tensor, weight: Tensor) -> Tensor:
        sampling = self.sampling or (Sampling.PORTABLE if autograd.is_training() else Sampling.NATIVE)
        shape = {"kernel": (3, 3), "pad": (1, 1), "num_filter": self._channels, "no_bias": True}
        if sampling is Sampling.NON_DEFORMABLE:
            return F.Convolution(x, weight, **shape)
        field = self.field(x)
        offsets = F.tanh(F.slice_axis(field, axis=1, begin=0, end=2 * TAPS) / self._max_offset) * self._max_offset
        masks = F.sigmoid(F.slice_axis(field, axis=1, begin=2 * TAPS, end=None)) * 2
        if sampling is Sampling.NATIVE:
            return F.contrib.ModulatedDeformableConvolution(x, offsets, masks, weight, im2col_step=1, **shape)
        weight_by_tap = F.transpose(weight, (0, 2, 3, 1)).reshape((0, -1, 1, 1))
        columns = _sample(F, x, offsets, masks)
        return F.Convolution(columns, weight_by_tap, kernel=(1, 1), num_filter=self._channels, no_bias=True)


def _sample(F: Any, x: Tensor, offsets: Tensor, masks: Tensor) -> Tensor:
    """What each tap reads, as (B, 9 × C, H, W)."""
    # The sampler divides coordinates by side - 1, so a row and a column of zeros keep one-cell maps finite.
    x, offsets, masks = (F.pad(t, mode="constant", pad_width=(0, 0, 0, 0, 0, 1, 0, 1)) for t in (x, offsets, masks))
    shifts = F.split(offsets, 2 * TAPS, axis=1)
    weights = F.split(masks, TAPS, axis=1)
    taps = []
    for tap in range(TAPS):
        flow = F.concat(shifts[2 * tap + 1] + (tap % 3 - 1), shifts[2 * tap] + (tap // 3 - 1), dim=1)
        taps.append(F.broadcast_mul(F.BilinearSampler(x, F.GridGenerator(flow, transform_type="warp")), weights[tap]))
    return F.slice(F.concat(*taps, dim=1), begin=(None,) * 4, end=(None, None, -1, -1))
