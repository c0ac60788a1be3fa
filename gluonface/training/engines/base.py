"""The interface of an engine: the Gluon parameters of a run, and the passes that compute their gradients."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import mxnet as mx
import numpy as np
from mxnet.gluon import Parameter

from gluonface.core.tensor_file import Tensors
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.model_zoo.network import PyramidKey
from gluonface.training.array_views import view
from gluonface.training.mode import Mode

Outputs = list[tuple[Any, Any]]
"""For each device, (A, 15) predictions and (cells,) gate logits, in `AnchorLayout`'s order."""


class Engine(ABC):
    """Owns the parameters, under the names of `PyramidKey.named_parameters`. `stored` may add channels to them.

    Attributes:
        operators: The namespace of the operators for the arrays that `forward` returns.
        host_views: With static memory, for each device, NumPy views of the weights and of the gradients, by name.
        has_static_memory: Whether the parameters are CPU arrays that no MXNet operator reallocates.
    """

    operators: ModuleType = mx.nd
    has_static_memory = True

    def __init__(self, net: PyramidKey, devices: list[mx.Context], stored: dict[str, tuple[int, ...]]) -> None:
        originals = net.named_parameters()
        self.devices, self.shapes = devices, {name: original.shape for name, original in originals.items()}
        self.parameters = {
            name: Parameter(original.name, original.grad_req, stored.get(original.name, original.shape), init="zeros")
            for name, original in originals.items()
        }
        for parameter in self.parameters.values():
            parameter.initialize(ctx=devices)
        mx.nd.waitall()
        self.host_views = [self._create_views(device) for device in devices if self.has_static_memory]

    def record_gradients(self) -> AbstractContextManager[object]:
        """The context in which `forward` and the losses must run."""
        return mx.autograd.record()

    @abstractmethod
    def forward(self, images: list[np.ndarray], mode: Mode, layout: AnchorLayout) -> Outputs:
        """Run each device's (B, S, S, 3) uint8 RGB images."""

    def backward(self, losses: list[Any]) -> None:
        """Leave in each device's parameters the gradient of its loss."""
        mx.autograd.backward(losses)

    def download_array(self, array: Any) -> np.ndarray:
        """A host copy of an array of `operators`."""
        return array.asnumpy()

    def _create_views(self, device: mx.Context) -> tuple[Tensors, Tensors]:
        values = {name: view(parameter.data(device)) for name, parameter in self.parameters.items()}
        return values, {name: view(p.grad(device)) for name, p in self.parameters.items() if p.grad_req != "null"}

    def has_finite_gradients(self) -> bool:
        """Checks the first device's, which after the reduction equal the others'."""
        if self.has_static_memory:
            mx.nd.waitall()
            return bool(np.isfinite(np.concatenate([each.ravel() for each in self.host_views[0][1].values()])).all())
        gradients = [parameter.list_grad()[0] for parameter in self.parameters.values() if parameter.grad_req != "null"]
        return bool(np.isfinite(mx.nd.multi_sum_sq(*gradients, num_arrays=len(gradients)).asnumpy().sum()))

    def mark_gradients_fresh(self, names: Iterable[str]) -> None:
        """Gluon's `Trainer` skips a parameter unless MXNet's own autograd, or this, has marked its gradient."""
        for name in names:
            for array in self.parameters[name].list_data():
                array._fresh_grad = True

    def pad(self, name: str, value: np.ndarray) -> np.ndarray:
        """An array in the shape of the weight `name`, with the added channels."""
        return np.pad(
            value, [(0, full - real) for full, real in zip(self.parameters[name].shape, value.shape, strict=True)]
        )

    def crop(self, name: str, value: mx.nd.NDArray) -> np.ndarray:
        """The inverse of `pad`."""
        return value.asnumpy()[tuple(slice(side) for side in self.shapes[name])]

    def tensors(self) -> dict[str, np.ndarray]:
        if self.has_static_memory:
            mx.nd.waitall()
            return {name: value.copy() for name, value in self.host_views[0][0].items()}
        return {name: self.crop(name, parameter.list_data()[0]) for name, parameter in self.parameters.items()}

    def load_tensors(self, tensors: dict[str, np.ndarray]) -> None:
        for name, value in tensors.items():
            self.parameters[name].set_data(mx.nd.array(self.pad(name, value)))
