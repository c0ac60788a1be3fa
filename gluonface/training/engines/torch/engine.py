"""Gluon parameters in host memory, whose gradients come from PyTorch on any device."""

from contextlib import AbstractContextManager

import mxnet as mx
import numpy as np
import torch

from gluonface.core.errors import InputError
from gluonface.core.graph import Graph
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.model_zoo.network import PyramidKey
from gluonface.training.engines.base import Engine, Outputs
from gluonface.training.engines.torch import operators
from gluonface.training.engines.torch.interpreter import GraphInterpreter, NormSampleCounts
from gluonface.training.mode import NORM_MOMENTUM, Mode


class DeviceReplica:
    """A copy of the weights on one PyTorch device. All of them are transferred together, as one flat buffer."""

    def __init__(self, device: torch.device, values: dict[str, np.ndarray], gradients: dict[str, np.ndarray]) -> None:
        self.device = device
        # In descending order of the power of two that divides its size, each tensor is aligned to that power.
        self._values = values = dict(sorted(values.items(), key=lambda item: -(item[1].size & -item[1].size)))
        self._gradients = gradients
        sizes = [value.size for value in values.values()]
        self._host_buffer = torch.empty(sum(sizes), pin_memory=device.type == "cuda")
        self._device_buffer = torch.empty(sum(sizes), device=device)
        self._host_views = {
            name: part.view(values[name].shape).numpy()
            for name, part in zip(values, self._host_buffer.split(sizes), strict=True)
        }
        # `data` gives each view its own version counter, so that writing one does not invalidate the others.
        self.weights = {
            name: part.view(values[name].shape).data.requires_grad_(name in gradients)
            for name, part in zip(values, self._device_buffer.split(sizes), strict=True)
        }

    def upload_weights(self) -> None:
        for name, value in self._values.items():
            np.copyto(self._host_views[name], value)
        self._device_buffer.copy_(self._host_buffer, non_blocking=True)

    def download_results(self, loss: torch.Tensor, norm_sample_counts: NormSampleCounts) -> list[str]:
        """Write the gradients of `loss`, update the running statistics, and return the names with a gradient."""
        leaves = [self.weights[name] for name in self._gradients]
        results = zip(self._gradients, torch.autograd.grad(loss, leaves, allow_unused=True), strict=True)
        gradients = {name: gradient for name, gradient in results if gradient is not None}
        parts = [gradients.get(name, weight).detach().reshape(-1) for name, weight in self.weights.items()]
        self._host_buffer.copy_(torch.cat(parts))
        for name, gradient in self._gradients.items():
            np.copyto(gradient, self._host_views[name] if name in gradients else 0)
        for (mean_name, variance_name), count in norm_sample_counts.items():
            biased_variance = self._host_views[variance_name] * ((count - 1) / count) if count > 1 else 0
            for name, current in ((variance_name, biased_variance), (mean_name, self._host_views[mean_name])):
                self._values[name] += (current - self._values[name]) * (1 - NORM_MOMENTUM)
        return list(gradients)


class TorchEngine(Engine):
    """The passes run on `devices`. For each of them, an MXNet CPU context holds a copy of Gluon's parameters.

    With `mixed_precision`, feature maps are bfloat16, which needs no loss scaling.
    """

    operators = operators

    def __init__(self, net: PyramidKey, devices: list[mx.Context], graph: Graph, mixed_precision: bool = False) -> None:
        super().__init__(net, [mx.cpu(index) for index in range(len(devices))], {})
        torch.backends.cudnn.benchmark = True  # a run has only a few batch shapes
        self._graph = graph
        self._dtype = torch.bfloat16 if mixed_precision else torch.float32
        self._interpreters: dict[tuple[Mode, tuple[int, ...]], GraphInterpreter] = {}
        self._replicas = [
            DeviceReplica(_convert_device(device), *views)
            for device, views in zip(devices, self.host_views, strict=True)
        ]

    def record_gradients(self) -> AbstractContextManager[object]:
        return torch.enable_grad()

    def forward(self, images: list[np.ndarray], mode: Mode, layout: AnchorLayout) -> Outputs:
        mx.nd.waitall()
        key = mode, layout.images
        if key not in self._interpreters:
            self._interpreters[key] = GraphInterpreter(self._graph, mode, layout.images, self._dtype)
        self._interpreter = self._interpreters[key]
        outputs = []
        for replica, pixels in zip(self._replicas, images, strict=True):
            replica.upload_weights()
            outputs.append(self._interpreter.run_graph(torch.from_numpy(pixels).to(replica.device), replica.weights))
        return outputs

    def backward(self, losses: list[torch.Tensor]) -> None:
        for replica, loss in zip(self._replicas, losses, strict=True):
            self.mark_gradients_fresh(replica.download_results(loss, self._interpreter.norm_sample_counts))

    def download_array(self, array: torch.Tensor) -> np.ndarray:
        return array.detach().cpu().numpy()


def _convert_device(device: mx.Context) -> torch.device:
    if device.device_type == "cpu":
        return torch.device("cpu")
    if device.device_id >= torch.cuda.device_count():
        raise InputError(f"there is no gpu{device.device_id}: PyTorch sees {torch.cuda.device_count()} GPUs")
    return torch.device("cuda", device.device_id)
