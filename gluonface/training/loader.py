"""Prepares batches ahead of the training loop, in worker processes."""

import gc
import mmap
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gluonface.data.anchor_layout import AnchorLayout
from gluonface.data.batches import Batch, BatchSource
from gluonface.data.targets import Assigner

_get_layout = lru_cache(8)(AnchorLayout)


@dataclass(frozen=True, eq=False)
class PreparedBatch:
    """One device's (B, S, S, 3) uint8 RGB images, the layout of their anchors, and their target assigner."""

    images: np.ndarray
    layout: AnchorLayout
    assigner: Assigner


def prepare_batch(
    batch: Batch, strides: tuple[int, ...], assigner_type: type[Assigner], buffer: np.ndarray | None = None
) -> PreparedBatch:
    """The images are stacked at the start of the flat uint8 `buffer`, if there is one."""
    image_counts = tuple(sum(max(own, strides[0]) <= stride for own in batch.finest_strides) for stride in strides)
    layout = _get_layout(len(batch.crops[0].image), strides, image_counts)
    images = np.stack(
        [crop.image for crop in batch.crops], out=None if buffer is None else _view_images(buffer, layout)
    )
    return PreparedBatch(images, layout, assigner_type(batch.crops, layout))


def _view_images(buffer: np.ndarray, layout: AnchorLayout) -> np.ndarray:
    return np.ndarray((layout.images[-1], layout.size, layout.size, 3), np.uint8, buffer)


class BatchLoader:
    """Workers are forked, so they share the labels, and they return images through shared memory.

    Attributes:
        worker_seconds: The processor time that the workers have spent on the batches so far.
    """

    def __init__(
        self,
        source: BatchSource,
        strides: tuple[int, ...],
        assigner_type: type[Assigner],
        slots: Sequence[int],
        worker_count: int,
    ) -> None:
        self._source = source
        self._strides = strides
        self._assigner_type = assigner_type
        self._slots = slots
        self._worker_count = worker_count
        self._queue_length = -(-worker_count // len(slots)) + 2
        shape = self._queue_length, len(slots), 3 * source.max_pixel_count
        self._buffers: np.ndarray = np.ndarray(shape, np.uint8, mmap.mmap(-1, int(np.prod(shape))))
        self.worker_seconds = 0.0

    def iterate_steps(self, steps: range) -> Generator[list[PreparedBatch], None, None]:
        """Each step's batches, one for each slot. Their images are valid until the next step is requested.

        The workers see the source as it is when the iteration starts.
        """
        pool = ProcessPoolExecutor(self._worker_count, multiprocessing.get_context("fork"), _start_worker, (self,))
        pending: deque[list[Future[_WorkerResult]]] = deque()
        try:
            for step in steps:
                for next_step in range(step + len(pending), min(step + self._queue_length, steps.stop)):
                    pending.append([pool.submit(_run_task, next_step, index) for index in range(len(self._slots))])
                yield [self._receive(step, index, future.result()) for index, future in enumerate(pending.popleft())]
        finally:
            pool.shutdown(cancel_futures=True)

    def load_batch(self, step: int, slot_index: int) -> "_WorkerResult":
        """Runs in a worker."""
        start = time.process_time()
        buffer = self._buffers[step % self._queue_length, slot_index]
        batch = self._source.batch(step, self._slots[slot_index])
        prepared = prepare_batch(batch, self._strides, self._assigner_type, buffer)
        return prepared.layout.size, prepared.layout.images, prepared.assigner, time.process_time() - start

    def _receive(self, step: int, slot_index: int, result: "_WorkerResult") -> PreparedBatch:
        size, image_counts, assigner, seconds = result
        self.worker_seconds += seconds
        layout = _get_layout(size, self._strides, image_counts)
        return PreparedBatch(
            _view_images(self._buffers[step % self._queue_length, slot_index], layout), layout, assigner
        )


_WorkerResult = tuple[int, tuple[int, ...], Assigner, float]
"""The crop size, each level's image count, the assigner, and the processor seconds."""
_worker_loader: BatchLoader


def _start_worker(loader: BatchLoader) -> None:
    global _worker_loader
    _worker_loader = loader
    gc.freeze()  # collecting the parent's garbage would free GPU arrays, which a forked process must not do
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl+C, and shuts the pool down
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed parent cannot shut the pool down."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_task(step: int, slot_index: int) -> _WorkerResult:
    return _worker_loader.load_batch(step, slot_index)
