"""Batches as a function of the seed, the step and the device, so that resuming and sharding need no saved state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gluonface.data.crop import Crop, View, take_crop
from gluonface.data.image_store import ImageStore
from gluonface.data.mosaic import MosaicMaker, MosaicPlan
from gluonface.data.photometric import distort_image
from gluonface.data.sample import Sample


@dataclass(frozen=True, eq=False)
class Batch:
    """Square crops of one size, and for each the finest stride to run on it, in ascending order."""

    crops: list[Crop]
    finest_strides: list[int]


class BatchSource(Protocol):
    @property
    def max_pixel_count(self) -> int:
        """The pixels of the largest batch."""

    def batch(self, step: int, slot: int) -> Batch:
        """The batch of one device. Slots number the devices of all machines."""


@dataclass(frozen=True)
class BatchPlan:
    """Mosaics of `size` × `size` pixels."""

    size: int
    mosaics: tuple[MosaicPlan, ...]


@dataclass
class MosaicBatches:
    """Cycles through `plans`, with `multiple` times as many mosaics as each asks for."""

    maker: MosaicMaker
    plans: tuple[BatchPlan, ...]
    seed: int
    multiple: int = 1

    @property
    def max_pixel_count(self) -> int:
        return self.multiple * max(plan.size**2 * sum(mosaic.count for mosaic in plan.mosaics) for plan in self.plans)

    def batch(self, step: int, slot: int) -> Batch:
        rng = np.random.default_rng((self.seed, step, slot))
        plan = self.plans[step % len(self.plans)]
        mosaics = [mosaic for mosaic in plan.mosaics for _ in range(mosaic.count * self.multiple)]
        return Batch([self.maker.mosaic(mosaic, plan.size, rng) for mosaic in mosaics], [m.stride for m in mosaics])


@dataclass
class StagedBatches:
    """The batches of `early`, and from the step `change` on those of `late`."""

    early: BatchSource
    late: BatchSource
    change: int

    @property
    def max_pixel_count(self) -> int:
        return max(self.early.max_pixel_count, self.late.max_pixel_count)

    def batch(self, step: int, slot: int) -> Batch:
        return (self.early if step < self.change else self.late).batch(step, slot)


@dataclass
class EpochBatches:
    """Every image once per epoch, as a random square of 0.3 to 1 times its short side, resized to `size`."""

    samples: Sequence[Sample]
    images: ImageStore
    size: int
    batch_size: int
    slots: int
    seed: int

    @property
    def max_pixel_count(self) -> int:
        return self.batch_size * self.size**2

    def batch(self, step: int, slot: int) -> Batch:
        first = (step * self.slots + slot) * self.batch_size
        return Batch(
            [self._make_crop(position) for position in range(first, first + self.batch_size)], [0] * self.batch_size
        )

    def get_sample(self, position: int) -> Sample:
        epoch, index = divmod(position, len(self.samples))
        return self.samples[np.random.default_rng((self.seed, epoch)).permutation(len(self.samples))[index]]

    def _make_crop(self, position: int) -> Crop:
        rng = np.random.default_rng((self.seed, position, 1))
        sample = self.get_sample(position)
        image = self.images(sample)
        height, width = image.shape[:2]
        half = min(height, width) * rng.uniform(0.3, 1) / 2
        x, y = rng.uniform(half, width - half), rng.uniform(half, height - half)
        crop = take_crop(image, sample, View(x, y, self.size / 2 / half, 0, rng.random() < 0.5), self.size, self.size)
        return replace(crop, image=distort_image(crop.image, rng))
