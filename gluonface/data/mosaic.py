"""Mosaics of crops around faces of chosen sizes: far more faces per pixel than random crops have."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, product

import numpy as np

from gluonface.core.errors import InputError
from gluonface.data.crop import Crop, View, join_crops, take_crop
from gluonface.data.degradation import degrade_image
from gluonface.data.image_store import ImageStore
from gluonface.data.photometric import distort_image
from gluonface.data.tile_source import TileSource

MAX_STRETCH = 1.12
CLOSE_UP_FRACTION = 0.03
"""Tiles that show part of a large face, which the fine levels must learn to leave alone."""
HARD_NEGATIVE_FRACTION, FACELESS_HARD_NEGATIVE_FRACTION = 0.22, 0.6
"""The tiles that show a hard negative, if there is one, in a data set with and without faces."""
BORDER_FACE_FRACTION = 0.04
"""The tiles whose border cuts their face."""
ENLARGEMENT, SMALLEST_ENLARGED = 2, 16
"""Below this side, an enlarged face would be made from one too small to tell from a blot."""
ROLLS, ROLL_FRACTIONS = (0, 15, 45, 90), (0.58, 0.82, 0.91)
"""The largest rolls in degrees, and the cumulative fractions of the tiles that separate them."""
SMALL_FACE_SIZE, SMALL_FACE_MAX_ROLL = 28, 30
"""Tiles around faces under this size in pixels are rolled by at most this many degrees."""


@dataclass(frozen=True)
class MosaicPlan:
    """`count` mosaics of `tiles` × `tiles` crops around faces from `smallest` to `largest` pixels.

    The levels finer than `stride` are not run on them. A fraction `background` of the crops show a random position.
    """

    count: int
    stride: int
    tiles: int
    smallest: float
    largest: float
    background: float = 0.08


class MosaicMaker:
    """Draws mosaics from data sets.

    A fraction `enlarged` of the tiles are twice as soft as the others, and a fraction `degraded` get `degrade_image`.
    """

    def __init__(
        self, sources: Sequence[TileSource], images: ImageStore, enlarged: float = 0.0, degraded: float = 0.0
    ) -> None:
        self._sources = sources
        self._enlarged = enlarged
        self._degraded = degraded
        self._images = images
        self._main_source = max(sources, key=lambda source: bool(source.faces) * source.config.fraction)
        if not self._main_source.faces:
            raise InputError("the training images have no labelled face of at least 4×4 pixels")

    def mosaic(self, plan: MosaicPlan, size: int, rng: np.random.Generator) -> Crop:
        def draw_spans() -> list[tuple[int, int]]:
            cuts = (np.arange(1, plan.tiles) + rng.uniform(-0.2, 0.2, plan.tiles - 1)) * size / plan.tiles
            return list(pairwise([0, *cuts.astype(int).tolist(), size]))

        tiles = [
            (x, y, self._make_tile(plan, right - x, bottom - y, rng))
            for (x, right), (y, bottom) in product(draw_spans(), draw_spans())
        ]
        return join_crops(tiles, size)

    def _make_tile(self, plan: MosaicPlan, width: int, height: int, rng: np.random.Generator) -> Crop:
        side = _draw_log_uniform(plan.smallest, plan.largest, rng)
        source = self._choose_source(side, rng)
        index, view = self._choose_view(source, plan, side, np.array([width, height]), rng)
        sample = source.samples[index]
        stretch = MAX_STRETCH ** rng.triangular(-1, 0, 1)
        view = replace(view, angle=_draw_roll(side, rng), mirrored=rng.random() < 0.5, stretch=stretch)
        crop = take_crop(self._images(sample), sample, view, width, height)
        image = distort_image(crop.image, rng)
        return replace(crop, image=degrade_image(image, side, rng) if rng.random() < self._degraded else image)

    def _choose_source(self, side: float, rng: np.random.Generator) -> TileSource:
        """By `fraction`, among the data sets whose range of face sizes includes `side`."""
        eligible = [each for each in self._sources if each.config.min_face_size <= side < each.config.max_face_size]
        if len(eligible) <= 1:
            return eligible[0] if eligible else self._main_source
        cumulative = list(accumulate(source.config.fraction for source in eligible))
        return eligible[bisect(cumulative, rng.random() * cumulative[-1], hi=len(eligible) - 1)]

    def _choose_view(
        self, source: TileSource, plan: MosaicPlan, side: float, tile_size: np.ndarray, rng: np.random.Generator
    ) -> tuple[int, View]:
        """An image index and a view of background, a close-up, a hard negative or a face."""
        kind = rng.random()
        if plan.background <= kind < plan.background + CLOSE_UP_FRACTION:
            side = tile_size.max() * _draw_log_uniform(0.6, 1.6, rng)
        target = None
        if kind >= plan.background:
            if kind > 1 - (HARD_NEGATIVE_FRACTION if source.faces else FACELESS_HARD_NEGATIVE_FRACTION):
                target = source.draw_hard_negative(side, rng)
            if target is None and source.faces:
                target = self._draw_face(source, side, rng)
        index, view = target or self._draw_background(source, side, rng)
        offset = rng.uniform(-0.42, 0.42, 2) * np.maximum(tile_size - 0.8 * side, 0.35 * tile_size)
        at_border = target is not None and rng.random() < BORDER_FACE_FRACTION
        if at_border:
            axis = rng.integers(2)
            offset[axis] = math.copysign(tile_size[axis] / 2 - rng.uniform(0, 0.35) * side, offset[axis])
        view = replace(view, x=view.x + offset[0] / view.scale, y=view.y + offset[1] / view.scale)
        return index, view if at_border else _clamp_view(view, self._images(source.samples[index]), *tile_size)

    def _draw_face(self, source: TileSource, side: float, rng: np.random.Generator) -> tuple[int, View]:
        zoom = ENLARGEMENT if self._enlarged and side >= SMALLEST_ENLARGED and rng.random() < self._enlarged else 1
        index, view = source.faces.draw(side / zoom, rng)
        return index, replace(view, scale=view.scale * zoom)

    def _draw_background(self, source: TileSource, side: float, rng: np.random.Generator) -> tuple[int, View]:
        """Any position, scaled as a face of this side would be, so that softness says nothing about faces."""
        _, face = self._draw_face(source if source.faces else self._main_source, side, rng)
        index = source.draw_image_index(rng)
        height, width = self._images(source.samples[index]).shape[:2]
        return index, View(rng.uniform(0, width), rng.uniform(0, height), face.scale)


def _clamp_view(view: View, image: np.ndarray, width: int, height: int) -> View:
    """Slide the view so that few pixels are spent on the grey around the image."""
    extent = np.array(image.shape[1::-1])
    margin = np.minimum(0.45 * np.array([width, height]) / view.scale, extent / 2)
    x, y = np.clip((view.x, view.y), margin, extent - margin)
    return replace(view, x=x, y=y)


def _draw_roll(side: float, rng: np.random.Generator) -> float:
    """A roll in radians for a tile around a face of `side` pixels."""
    limit = ROLLS[bisect(ROLL_FRACTIONS, rng.random())]
    return math.radians(rng.uniform(-1, 1) * (min(limit, SMALL_FACE_MAX_ROLL) if side < SMALL_FACE_SIZE else limit))


def _draw_log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
