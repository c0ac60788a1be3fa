"""The PyramidKey network."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import mxnet as mx
import numpy as np
from mxnet import autograd
from mxnet.gluon import HybridBlock, Parameter, nn

from gluonface.core.errors import InputError
from gluonface.core.overlaps import SUPPRESSION_IOU
from gluonface.core.zoo import NetworkConfig
from gluonface.nn.backbones import Backbone
from gluonface.nn.decoding import columns, decode_boxes, decode_landmarks, level_anchors, per_anchor
from gluonface.nn.deformable import DeformableConv, Sampling
from gluonface.nn.heads import gate, heads
from gluonface.nn.layers import NormLayer, Tensor, block_list
from gluonface.nn.pyramid import FeaturePyramid

Contexts: TypeAlias = mx.Context | Sequence[mx.Context] | None


def parameter_shapes(graph: mx.sym.Symbol) -> dict[str, tuple[int, ...]]:
    """The shape of every variable in a network's graph, whose image is called "data"."""
    arguments, _, states = graph.infer_shape(data=(1, 3, 128, 128))
    return dict(zip(graph.list_arguments() + graph.list_auxiliary_states(), arguments + states, strict=True))


class PyramidKey(HybridBlock):
    """Takes (B, 3, H, W) RGB images of any size, normalised as GluonCV's presets do.

    For inference it returns `ids` (B, N, 1), `scores` (B, N, 1), `boxes` (B, N, 4) and `landmarks` (B, N, 5, 2), best
    score first, with -1 in the rows after the last face. In training mode it returns the raw (B, anchors, 15)
    predictions, the (B, cells) gate logits and the (B, anchors, 3) anchors.
    """

    classes = ("face",)

    def __init__(self, config: NetworkConfig, norm_layer: NormLayer = nn.BatchNorm) -> None:
        super().__init__()
        self.config = config
        with self.name_scope():
            self.backbone = Backbone(config, norm_layer)
            self.pyramid = FeaturePyramid(config.strides, config.filters, norm_layer)
            self.gates = block_list([gate(norm_layer) for _ in config.strides])
            self.heads = block_list(heads(config, norm_layer))
        self.set_nms()

    def set_nms(self, nms_thresh: float = SUPPRESSION_IOU, nms_topk: int = 10000, post_nms: int = -1) -> None:
        """Set the overlap that suppresses, the candidates considered and the rows returned; -1 means all."""
        self._clear_cached_op()
        self.nms_thresh = nms_thresh
        self.nms_topk = nms_topk
        self.post_nms = post_nms

    def level_maps(
        self, F: Any, x: Tensor, images: Sequence[int] | None = None, detached_gate: bool = False
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each level's (B, 1, H, W) gate logits and (B, 45, H, W) predictions.

        With `images`, level i runs on only the first `images[i]` images of the batch, and is left out if that is 0. The
        counts may not decrease, and from stride 32 on they are the whole batch. With `detached_gate`, the gates'
        gradient stops at the pyramid.
        """
        taps = self.backbone(x)[-len(self.pyramid.laterals) :]
        if images:
            counts = zip(taps, images, strict=False)
            taps = [tap if n == images[-1] else F.slice_axis(tap, axis=0, begin=0, end=n) for tap, n in counts if n]
        levels = list(enumerate(self.pyramid(*taps), len(self.pyramid.laterals) - len(taps)))
        gates = [self.gates[index](F.stop_gradient(level) if detached_gate else level) for index, level in levels]
        return gates, [self.heads[index](level) for index, level in levels]

    def symbols(
        self, sampling: Sampling = Sampling.NATIVE, images: Sequence[int] | None = None, detached_gate: bool = False
    ) -> tuple[list[mx.sym.Symbol], list[mx.sym.Symbol]]:
        """`level_maps` of the variable "data", with the deformable convolution in the given form."""

        def use(choice: Sampling | None) -> None:
            self.apply(lambda block: setattr(block, "sampling", choice) if isinstance(block, DeformableConv) else None)

        use(sampling)
        try:
            return self.level_maps(mx.sym, mx.sym.var("data", dtype="float32"), images, detached_gate)
        finally:
            use(None)

    def hybrid_forward(self, F: Any, x: Tensor) -> tuple[Tensor, ...]:
        gates, outputs = self.level_maps(F, x)
        values = F.concat(*(per_anchor(F, output) for output in outputs), dim=1)
        levels = zip(gates, self.config.strides, strict=True)
        anchors = F.concat(*(level_anchors(F, F.stop_gradient(like), stride) for like, stride in levels), dim=1)
        if autograd.is_training():
            return values, F.concat(*(F.flatten(logits) for logits in gates), dim=1), anchors
        scores = F.sigmoid(columns(F, values, 0, 1))
        boxes = decode_boxes(F, columns(F, values, 1, 5), anchors)
        landmarks = decode_landmarks(F, columns(F, values, 5, 15), anchors)
        rows = F.contrib.box_nms(
            F.concat(F.zeros_like(scores), scores, boxes, landmarks, dim=-1),
            overlap_thresh=self.nms_thresh if 0 < self.nms_thresh < 1 else 1,
            valid_thresh=0.01,
            topk=self.nms_topk,
            force_suppress=True,
        )
        if self.post_nms > 0:
            rows = F.slice(rows, begin=(None, None), end=(None, self.post_nms))
        ids, scores, boxes, landmarks = (columns(F, rows, *span) for span in ((0, 1), (1, 2), (2, 6), (6, 16)))
        return ids, scores, boxes, landmarks.reshape((0, 0, 5, 2))

    def named_parameters(self) -> dict[str, Parameter]:
        """Each parameter once, by the first of its structural names. Model files use these names."""
        names: dict[Parameter, str] = {}
        for name, parameter in self._collect_params_with_prefix().items():
            names.setdefault(parameter, name)
        return {name: parameter for parameter, name in names.items()}

    def resolve_shapes(self) -> None:
        """Work out the shapes that Gluon leaves open until the first image arrives."""
        gates, outputs = self.symbols()
        shapes = parameter_shapes(mx.sym.Group(gates + outputs))
        for parameter in self.named_parameters().values():
            parameter.shape = shapes[parameter.name]

    def tensors(self) -> dict[str, np.ndarray]:
        """A copy of the weights, from the first device."""
        return {name: value.list_data()[0].asnumpy() for name, value in self.named_parameters().items()}

    def load_tensors(self, tensors: dict[str, np.ndarray], ctx: Contexts = None) -> None:
        """Set the parameters that `tensors` names. Those without a value so far are placed on `ctx`."""
        parameters = self.named_parameters()
        for name, value in tensors.items():
            if name not in parameters or parameters[name].shape != value.shape:
                raise InputError(f"the weight {name} of shape {value.shape} does not fit this network")
            parameters[name]._load_init(mx.nd.array(value), ctx)
