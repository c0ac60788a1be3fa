"""One optimisation step, on one or many devices."""

from contextlib import nullcontext
from functools import partial

import mxnet as mx
import numpy as np
from mxnet import autograd
from mxnet.contrib import amp
from mxnet.gluon import nn
from mxnet.gluon.contrib.nn import SyncBatchNorm

from gluonface.core.errors import InputError
from gluonface.core.extras import require_torch
from gluonface.core.zoo import NetworkConfig
from gluonface.data.targets import Targets
from gluonface.model_zoo.export import export_graph
from gluonface.model_zoo.factory import build
from gluonface.model_zoo.network import PyramidKey
from gluonface.nn.decoding import columns
from gluonface.nn.deformable import Sampling
from gluonface.training.cluster import Cluster
from gluonface.training.engines.base import Engine
from gluonface.training.engines.compiled.engine import CompiledEngine, has_compiled_kernels
from gluonface.training.engines.mxnet import MxnetEngine
from gluonface.training.loader import PreparedBatch
from gluonface.training.losses import OBJECTIVES, Array, Counts, compute_gate_loss, take_rows
from gluonface.training.mode import NORM_MOMENTUM, Mode
from gluonface.training.muon import Muon
from gluonface.training.recipes import Recipe

LOSS_NAMES = ("class", "box", "landmark", "gate")
SGD_MOMENTUM, SGD_WEIGHT_DECAY = 0.9, 5e-4


class DivergedError(InputError):
    """The loss or its gradient is not finite. The step was not applied."""


def enable_mixed_precision() -> None:
    """Make the networks built from now on, in this whole process, run their convolutions in float16."""
    sampling = ["_contrib_ModulatedDeformableConvolution", "BilinearSampler", "GridGenerator", "_contrib_SyncBatchNorm"]
    amp.init(fp32_ops=[*amp.list_fp32_ops("float16"), *sampling])


class Learner:
    """A network with its Gluon Trainer. Weights are read and written through `engine`."""

    def __init__(
        self,
        config: NetworkConfig,
        recipe: Recipe,
        cluster: Cluster,
        sync_norm: bool = False,
        mixed: bool = False,
        backend: str = "tvm",
    ) -> None:
        self._recipe, self._cluster = recipe, cluster
        self._scales_loss = mixed and backend != "torch"
        self.objective = OBJECTIVES[recipe.objective]
        norm = partial(SyncBatchNorm, num_devices=len(cluster.devices)) if sync_norm else nn.BatchNorm
        net = build(config, partial(norm, momentum=NORM_MOMENTUM))
        self.graph = export_graph(build(config))
        self.plain_relu = recipe.plain_relu and any(node.attributes.get("kind") == "relu6" for node in self.graph.nodes)
        if self._scales_loss:
            enable_mixed_precision()
        self.engine = self._create_engine(net, backend, mixed, sync_norm)
        self._trained = {name: p for name, p in self.engine.parameters.items() if p.grad_req != "null"}
        for name, parameter in self._trained.items():
            parameter.lr_mult = recipe.backbone_rate if name.startswith("backbone.") else 1
        kvstore = cluster.kvstore if cluster.slots > 1 else None
        self.trainer = mx.gluon.Trainer(
            list(self._trained.values()), self._create_optimizer(), kvstore=kvstore, update_on_kvstore=False
        )
        if self._scales_loss:
            amp.init_trainer(self.trainer)

    def _create_engine(self, net: PyramidKey, backend: str, mixed: bool, sync_norm: bool) -> Engine:
        devices = self._cluster.devices
        if backend == "torch":
            require_torch()
            from gluonface.training.engines.torch.engine import TorchEngine

            return TorchEngine(net, devices, self.graph, mixed)
        if backend == "tvm" and not (mixed or sync_norm) and has_compiled_kernels(net, devices, self.graph):
            return CompiledEngine(net, devices, self.graph)
        return MxnetEngine(net, devices)

    def _create_optimizer(self) -> mx.optimizer.Optimizer:
        if self._recipe.optimizer == "sgd":
            return mx.optimizer.SGD(momentum=SGD_MOMENTUM, wd=SGD_WEIGHT_DECAY)
        convolutions = (node for node in self.graph.nodes if node.op in ("conv", "deform_conv"))
        dense = (node for node in convolutions if node.attributes.get("groups", 1) == 1 and "bias" not in node.weights)
        return Muon({self._trained[node.weights["weight"]].name for node in dense}, self.engine.has_static_memory)

    def get_mode(self, step: int, total: int) -> Mode:
        """The costly and the inference-like forms are kept for the end of the run."""
        remaining_fraction = (total - step) / total
        on_gpu = self._cluster.devices[0].device_type == "gpu"
        deformable = Sampling.NATIVE if on_gpu else Sampling.PORTABLE
        return Mode(
            deformable if remaining_fraction <= self._recipe.deformable_share else Sampling.NON_DEFORMABLE,
            step >= self._recipe.get_first_frozen_step(total),
            self.plain_relu,
            not self.objective.gate_shapes_features,
        )

    def backward(self, batches: list[PreparedBatch], mode: Mode) -> dict[str, float]:
        """Leave the gradient of all workers' batches in every device's parameters, and return the losses."""
        engine, layout = self.engine, batches[0].layout
        with engine.record_gradients():
            outputs = engine.forward([batch.images for batch in batches], mode, layout)
            with autograd.pause():
                targets = [self._assign_targets(batch, out[0]) for batch, out in zip(batches, outputs, strict=True)]
                counts = Counts(*self._cluster.sum(np.sum([Counts.of(own) for own in targets], 0)))
            losses = [
                self.objective.compute_losses(engine.operators, values, layout.anchors, own, counts)
                | {"gate": compute_gate_loss(engine.operators, gates, own, counts)}
                for (values, gates), own in zip(outputs, targets, strict=True)
            ]
            totals = [sum(parts.values()) for parts in losses]
            with amp.scale_loss(totals, self.trainer) if self._scales_loss else nullcontext(totals) as scaled:
                engine.backward(scaled)
        self.trainer.allreduce_grads()
        sums = [sum(engine.download_array(own[name]).item() for own in losses if name in own) for name in LOSS_NAMES]
        return dict(zip(LOSS_NAMES, self._cluster.sum(sums), strict=True))

    def _assign_targets(self, batch: PreparedBatch, values: Array) -> Targets:
        """Only the part of the (A, 15) `values` that the assigner needs is copied to the host."""
        operators, assigner = self.engine.operators, batch.assigner
        indices, values = assigner.anchor_indices, values.detach()
        if indices is not None and not len(indices):
            return assigner.assign_targets(np.zeros((0, assigner.value_count), np.float32), batch.layout)
        rows = values if indices is None else take_rows(operators, values, indices)
        predictions = self.engine.download_array(columns(operators, rows, 0, assigner.value_count))
        with np.errstate(all="ignore"):  # a diverged network is reported by `step`, on every worker at once
            return assigner.assign_targets(predictions, batch.layout)

    def step(self, batches: list[PreparedBatch], step: int, total: int) -> dict[str, float]:
        """Learn from one batch per device, and return the losses."""
        losses = self.backward(batches, self.get_mode(step, total))
        # With loss scaling an overflowing gradient is routine: the trainer skips the step and lowers the scale.
        if not (np.isfinite(list(losses.values())).all() and (self._scales_loss or self.engine.has_finite_gradients())):
            raise DivergedError(f"the loss or its gradient is not finite at step {step + 1}")
        self.trainer.set_learning_rate(self._recipe.compute_rate(step, total))
        self.trainer.update(1, ignore_stale_grad=True)
        return losses

    def get_optimizer_state(self) -> dict[str, np.ndarray]:
        """The optimizer's buffers, as "weight name/number", and its count of updates, as "weight name/count"."""
        updater, names = self.trainer._updaters[0], list(self._trained)
        tensors = {}
        for index, state in updater.states.items():
            for number, buffer in enumerate(state if isinstance(state, tuple) else [state]):
                tensors[f"{names[index]}/{number}"] = self.engine.crop(names[index], buffer)
            tensors[f"{names[index]}/count"] = np.array([updater.optimizer._index_update_count[index]])
        return tensors

    def load_optimizer_state(self, tensors: dict[str, np.ndarray]) -> None:
        for updater, device in zip(self.trainer._updaters, self.engine.devices, strict=True):
            updater.optimizer._set_current_context(device.device_id)
            for index, (name, parameter) in enumerate(self._trained.items()):
                if f"{name}/count" in tensors:
                    state = updater.optimizer.create_state(index, parameter.data(device))
                    for number, buffer in enumerate(state if isinstance(state, tuple) else [state]):
                        buffer[:] = self.engine.pad(name, tensors[f"{name}/{number}"])
                    updater.states[index], updater.states_synced[index] = state, True
                    updater.optimizer._index_update_count[index] = int(tensors[f"{name}/count"][0])
