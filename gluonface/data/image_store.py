"""Training images, optionally kept decoded on disk."""

import hashlib
import resource
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from gluonface.core.files import atomic_path
from gluonface.core.images import read_image
from gluonface.data.sample import Sample

OPEN_IMAGES = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2, 50_000)
"""Mapping a file anew costs more than a crop does, but a process has only so many descriptors and maps."""


class ImageStore:
    """Reads images. With a `cache` directory each is decoded once, and a small crop then touches only its own pages."""

    def __init__(self, cache: Path | None = None) -> None:
        self._cache = cache

    def __call__(self, sample: Sample) -> np.ndarray:
        """The (H, W, 3) uint8 RGB image that the sample's labels refer to, which must not be written to."""
        return read_sample_image(sample) if self._cache is None else _map_cached_image(self._cache, sample)


def read_sample_image(sample: Sample) -> np.ndarray:
    """The sample's upright image, resized to `sample.size` if it has one."""
    image = read_image(sample.path)
    if sample.size is None or sample.size == image.shape[1::-1]:
        return image
    return cv2.resize(image, sample.size, interpolation=cv2.INTER_AREA)


@lru_cache(OPEN_IMAGES)
def _map_cached_image(cache: Path, sample: Sample) -> np.ndarray:
    status = sample.path.stat()
    identity = repr((str(sample.path.absolute()), status.st_size, status.st_mtime_ns, *(sample.size or ())))
    entry = cache / f"{hashlib.sha256(identity.encode()).hexdigest()}.npy"
    if not entry.exists():
        with atomic_path(entry) as partial:
            np.save(partial, read_sample_image(sample))
    return np.asarray(np.load(entry, mmap_mode="r"))
