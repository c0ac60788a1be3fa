"""The training loop."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from gluonface.core.errors import InputError
from gluonface.core.model_file import ModelFile
from gluonface.nn.deformable import Sampling
from gluonface.training.cluster import Cluster, parse_devices
from gluonface.training.dataset import TrainingData
from gluonface.training.initialization import load_initial_state
from gluonface.training.learner import LOSS_NAMES, DivergedError, Learner
from gluonface.training.loader import BatchLoader, PreparedBatch
from gluonface.training.relu6 import rescale_for_relu6
from gluonface.training.run import Run

logger = logging.getLogger(__name__)

REPORT_EVERY = 50
AVERAGE_EVERY = 8


def train(run: Run) -> ModelFile | None:
    """Train to the recipe's end, from the run's checkpoint if it has one. The first worker returns the model."""
    cluster = Cluster(parse_devices(run.devices, run.backend))
    if run.sync_norm and run.backend == "torch":
        raise InputError("--sync-norm needs --backend mxnet: the torch backend normalises on each device")
    if run.mixed_precision and cluster.devices[0].device_type != "gpu":
        raise InputError("mixed precision needs a GPU: MXNet has no float16 convolution for CPUs")
    if run.sync_norm and cluster.devices[0].device_type != "gpu":  # CPU contexts share scratch memory, and deadlock
        raise InputError("synchronized BatchNorm needs GPUs: one cpu device with a larger batch gives the same result")
    loop = Loop(run, cluster)
    with _copy_log_to_file(run, cluster.rank):
        loop.run_steps()
        return loop.finalize_model() if cluster.rank == 0 else None


class Loop:
    """A run in progress. Only the first worker writes files."""

    def __init__(self, run: Run, cluster: Cluster) -> None:
        self._clock, self._saved_at = time.process_time(), time.monotonic()
        self._reported_at = self._saved_at
        self._recent: list[dict[str, float]] = []
        self._run, self._cluster = run, cluster
        self._data = TrainingData(run, cluster.slots)
        self._total = self._data.total_steps
        self._learner = Learner(run.config, run.recipe, cluster, run.sync_norm, run.mixed_precision, run.backend)
        self._state = load_initial_state(run, self._learner, self._data)
        (first_step,) = cluster.sum([self._state.step if cluster.rank == 0 else 0])
        if cluster.sum([self._state.step != first_step])[0]:
            raise InputError(f"the workers see different checkpoints in {run.output}: it must be a shared directory")
        self._learner.engine.load_tensors(self._state.weights)
        self._learner.load_optimizer_state(self._state.optimizer)
        self._data.set_hard_negatives(self._state.hard_negatives)
        assigner_type = self._learner.objective.assigner_type
        self._loader = BatchLoader(
            self._data.batches, run.config.strides, assigner_type, cluster.own_slots, run.loaders
        )

    def run_steps(self) -> None:
        run, state = self._run, self._state
        period = run.recipe.mine_every or self._total
        logger.info("Training on %d images, steps %d to %d", len(self._data.samples), state.step + 1, self._total)
        if (
            state.step < self._total
            and self._learner.get_mode(state.step, self._total).sampling is Sampling.NON_DEFORMABLE
        ):
            self._clear_offsets()
        with tqdm(total=self._total, initial=state.step, unit="step", disable=bool(self._cluster.rank) or None) as bar:
            while state.step < self._total:
                # Batches are made ahead of time, so they stop where new hard negatives will change them.
                stop = min((state.step // period + 1) * period, self._total)
                with closing(self._loader.iterate_steps(range(state.step, stop))) as steps:
                    for batches in steps:
                        self._run_step(batches)
                        if state.step == stop < self._total:
                            state.hard_negatives = self._data.find_hard_negatives(self._build_model(), state.step)
                            self._data.set_hard_negatives(state.hard_negatives)
                        self._run_periodic_tasks()
                        bar.update()
        self._save_checkpoint()

    def finalize_model(self) -> ModelFile:
        """Choose the thresholds on training images, write the model file, and validate it."""
        model = self._data.calibrate_model(self._build_model())
        model.save(self._run.model_path)
        logger.info("Wrote %s", self._run.model_path)
        if self._run.validate_every:
            self._data.validate(model)
        return model

    def _run_step(self, batches: list[PreparedBatch]) -> None:
        state = self._state
        try:
            self._recent.append(self._learner.step(batches, state.step, self._total))
        except DivergedError as error:
            raise DivergedError(f"{error}; the last checkpoint, if any, is intact. Try a lower rate") from None
        state.step += 1
        if state.step % AVERAGE_EVERY == 0 and self._run.recipe.averaged_steps:
            update_fraction = min(AVERAGE_EVERY / min(self._run.recipe.averaged_steps, state.step / 10), 1)
            current = self._learner.engine.tensors()
            state.averaged = {
                name: old + update_fraction * (current[name] - old) for name, old in state.averaged.items()
            }

    def _clear_offsets(self) -> None:
        """Non-deformable steps train a plain convolution, so inherited offsets are set to zero."""
        zeros = {name: np.zeros_like(value) for name, value in self._state.weights.items() if ".field." in name}
        self._learner.engine.load_tensors(zeros)
        self._state.averaged = self._state.averaged | zeros

    def _run_periodic_tasks(self) -> None:
        """Report, save and validate, each when it is due."""
        run, step, first = self._run, self._state.step, self._cluster.rank == 0
        if step % REPORT_EVERY == 0 or step == self._total:
            means = "  ".join(f"{name} {np.mean([row[name] for row in self._recent]):.3f}" for name in LOSS_NAMES)
            seconds = (time.monotonic() - self._reported_at) / len(self._recent)
            self._reported_at = time.monotonic()
            self._recent.clear()
            if first:
                with tqdm.external_write_mode():
                    rate = self._learner.trainer.learning_rate
                    logger.info("step %d  rate %.2g  %s  %.0f ms/step", step, rate, means, 1000 * seconds)
        if self._cluster.sum([time.monotonic() - self._saved_at >= 60 * run.checkpoint_minutes])[0]:
            self._save_checkpoint()
        if first and run.validate_every and step % run.validate_every == 0 and step < self._total:
            self._data.validate(self._build_model())

    def _save_checkpoint(self) -> None:
        state, now = self._state, time.process_time() + self._loader.worker_seconds
        state.core_seconds += self._cluster.sum([now - self._clock])[0]
        self._clock, self._saved_at = now, time.monotonic()
        state.weights, state.optimizer = self._learner.engine.tensors(), self._learner.get_optimizer_state()
        if not all(np.isfinite(value).all() for value in state.weights.values()):
            raise DivergedError(f"the weights are not finite after step {state.step}; the last checkpoint is intact")
        if not self._run.recipe.averaged_steps or state.step < AVERAGE_EVERY:
            state.averaged = state.weights
        if self._cluster.rank == 0:
            state.save(self._run.checkpoint_path)
            self._build_model().save(self._run.model_path)

    def _build_model(self) -> ModelFile:
        state, graph = self._state, self._learner.graph
        weights = state.averaged if self._run.recipe.averaged_steps else self._learner.engine.tensors()
        record = {
            "recipe": state.recipe,
            "width": self._run.config.width,
            "data": f"{self._data.name}, {len(self._data.samples)} images",
            "seed": state.seed,
            "steps": state.step,
            "core_hours": round(state.core_seconds / 3600, 3),
        }
        runs = [*state.earlier, record]
        training = {"runs": runs, "core_hours": round(sum(run.get("core_hours", 0) for run in runs), 3)}
        model = ModelFile(state.config, graph, weights, has_landmarks=self._data.has_landmarks, training=training)
        return replace(model, tensors=rescale_for_relu6(graph, weights)) if state.plain_relu else model


@contextmanager
def _copy_log_to_file(run: Run, rank: int) -> Iterator[None]:
    """Copy the first worker's messages to train.log."""
    run.output.mkdir(parents=True, exist_ok=True)
    handler = logging.NullHandler() if rank else logging.FileHandler(run.output / "train.log", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    package = logging.getLogger("gluonface.training")
    level = package.level
    package.setLevel(logging.INFO)
    package.addHandler(handler)
    try:
        yield
    except DivergedError as error:
        handler.handle(logging.makeLogRecord({"msg": f"Stopped: {error}"}))
        raise
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        handler.close()
