"""Gluon parameters whose gradients come from compiled passes."""

from concurrent.futures import ThreadPoolExecutor

import mxnet as mx
import numpy as np

from gluonface.core.graph import Graph
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.model_zoo.network import PyramidKey
from gluonface.training.array_views import view
from gluonface.training.engines.base import Engine, Outputs
from gluonface.training.engines.compiled.memory import Arena
from gluonface.training.engines.compiled.program import Program, can_compile
from gluonface.training.engines.compiled.weights import Weights
from gluonface.training.mode import Mode


def has_compiled_kernels(net: PyramidKey, devices: list[mx.Context], graph: Graph) -> bool:
    blanks = {name: np.empty(parameter.shape, bool) for name, parameter in net.named_parameters().items()}
    return all(device.device_type == "cpu" for device in devices) and can_compile(graph, blanks)


class CompiledEngine(Engine):
    """Each CPU device has a thread, and programs that read and write its copy of the parameters in place."""

    def __init__(self, net: PyramidKey, devices: list[mx.Context], graph: Graph) -> None:
        super().__init__(net, devices, {})
        self._graph, self._threads = graph, ThreadPoolExecutor(len(devices))
        self._slabs: list[list[np.ndarray]] = [[] for _ in devices]
        self._programs: dict[tuple[Mode, AnchorLayout], list[Program]] = {}

    def forward(self, images: list[np.ndarray], mode: Mode, layout: AnchorLayout) -> Outputs:
        mx.nd.waitall()
        if (mode, layout) not in self._programs:
            self._programs[mode, layout] = [
                Program(self._graph, Weights(*views), Arena(slabs), mode, layout.size, layout.images)
                for views, slabs in zip(self.host_views, self._slabs, strict=True)
            ]
        self._running = self._programs[mode, layout]
        results = zip(self._threads.map(Program.forward, self._running, images), self.devices, strict=True)
        with mx.autograd.pause():
            self._outputs = [
                (_make_leaf(values, device), _make_leaf(gates, device)) for (values, gates), device in results
            ]
        return self._outputs

    def backward(self, losses: list[mx.nd.NDArray]) -> None:
        super().backward(losses)
        mx.nd.waitall()
        gradients = [[leaf.grad for leaf in leaves] for leaves in self._outputs]
        list(self._threads.map(lambda program, own: program.backward(*map(view, own)), self._running, gradients))
        self.mark_gradients_fresh(self._running[0].weights.written_names)


def _make_leaf(values: np.ndarray, device: mx.Context) -> mx.nd.NDArray:
    array = mx.nd.array(values, device)
    array.attach_grad()
    return array
