"""Sliding a cascade over an image pyramid, at exactly the positions that OpenCV tries."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from gluonface.cascade.integral import SQUARES, SUMS, TILTED, compute_corners, compute_integral_images
from gluonface.cascade.model import STAGE_TOLERANCE, Cascade
from gluonface.cascade.scan_kernel import ScanPlan, deinterleave_columns, scan_rows
from gluonface.cascade.simd import LANES
from gluonface.core.errors import InputError

SCALE_FACTOR = 1.1
TILE_ROWS = 128
"""Rows of windows that share one set of integral images, which keeps those small whatever the image's size."""


class Level(NamedTuple):
    """The image downscaled by `scale` to `width` × `height`, with `rows` × `columns` windows that lie `step` apart."""

    scale: np.float32
    width: int
    height: int
    step: int
    rows: int
    columns: int

    def downscale(self, gray: np.ndarray) -> np.ndarray:
        return cv2.resize(gray, (self.width, self.height), interpolation=cv2.INTER_LINEAR_EXACT)


class Windows(NamedTuple):
    """Accepted windows: (N, 4) float32 boxes, and (N,) float32 margins by which they passed the last stage."""

    boxes: np.ndarray
    margins: np.ndarray


class Scanner:
    """Runs one cascade. Threads may share it."""

    def __init__(self, cascade: Cascade, threads: int = 1, scale_factor: float = SCALE_FACTOR) -> None:
        if threads < 1 or not scale_factor > 1:
            raise InputError(f"threads must be at least 1 and scale_factor above 1, not {threads} and {scale_factor}")
        self.cascade = cascade
        self.threads = threads
        self.scale_factor = scale_factor
        self._tilted = bool(cascade.tilted.any())
        self._get_plan = lru_cache(maxsize=32)(self._build_plan)

    def scan(self, gray: np.ndarray) -> Windows:
        """Every accepted window of an (H, W) uint8 image, unmerged."""
        height, width = gray.shape
        levels = list(self.iterate_levels(width, height))
        if self.threads == 1:
            found = [self._find_level_windows(gray, level) for level in levels]
        else:
            with ThreadPoolExecutor(self.threads) as pool:
                found = list(pool.map(lambda level: self._find_level_windows(gray, level), levels))
        boxes = np.concatenate([np.zeros((0, 4), np.float32), *(windows.boxes for windows in found)])
        margins = np.concatenate([np.zeros(0, np.float32), *(windows.margins for windows in found)])
        return Windows(np.minimum(boxes, np.array([width, height] * 2, np.float32)), margins)

    def iterate_levels(self, width: int, height: int) -> Iterator[Level]:
        """The pyramid of an image of this size, from fine to coarse."""
        window_width, window_height = self.cascade.width, self.cascade.height
        stripes = math.ceil((width - window_width + 1) / 32)
        factor = 1.0
        while round(window_width * factor) <= width and round(window_height * factor) <= height:
            scale = np.float32(factor)
            step = 1 if scale >= 2 else 2
            level_width, level_height = round(np.float32(width) / scale), round(np.float32(height) / scale)
            column_positions, row_positions = level_width - window_width + 1, level_height - window_height + 1
            # OpenCV partitions the rows into stripes, and its rounding can omit the last row.
            rows = min(math.ceil(row_positions / step), max(math.ceil(row_positions // step / stripes), 1) * stripes)
            if column_positions > 0 and row_positions > 0:
                yield Level(scale, level_width, level_height, step, rows, math.ceil(column_positions / step))
            factor *= self.scale_factor

    def scan_level(self, downscaled: np.ndarray, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """The (N, 2) x, y of the accepted windows in a level's own pixels, and their (N,) margins."""
        sums = np.full((level.rows, level.columns), np.nan, np.float32)
        for first in range(0, level.rows, TILE_ROWS):
            tile = sums[first : first + TILE_ROWS]
            pixels = downscaled[first * level.step : (first + len(tile) - 1) * level.step + self.cascade.height]
            self._scan_tile(pixels, level.step, level.step, tile)
        found = np.flatnonzero(~np.isnan(sums))
        rows, columns = np.divmod(found, level.columns)
        margins = sums.ravel()[found] - self.cascade.stage_thresholds[-1:].sum()
        return np.stack([columns, rows], 1) * level.step, np.maximum(margins, 0)

    def score_patches(self, patches: np.ndarray) -> np.ndarray:
        """The (N,) last sums of (N, height, width) uint8 patches of the window's size, or NaN for those rejected."""
        count, height, width = patches.shape
        sums = np.full((count, 1), np.nan, np.float32)
        for first in range(0, count, TILE_ROWS):
            self._scan_tile(
                patches[first : first + TILE_ROWS].reshape(-1, width), 1, height, sums[first : first + TILE_ROWS]
            )
        return sums[:, 0]

    def _scan_tile(self, pixels: np.ndarray, column_step: int, row_step: int, sums: np.ndarray) -> None:
        """Fill in the `sums` of the accepted windows of a grid."""
        # A row has room for a whole block of windows past the last. Few pitches mean few plans, and with the extra
        # block the rows do not compete for the same cache sets.
        pitch = (1 << (pixels.shape[1] // column_step + LANES).bit_length()) + LANES
        integrals = compute_integral_images(pixels, self._tilted)
        table = np.empty((len(pixels) + 1, len(integrals), column_step, pitch), np.int32)
        for plane, integral in enumerate(integrals):
            deinterleave_columns(integral, table, plane)
        scan_rows(table, row_step * table[0].size, self._get_plan(column_step, pitch), sums)

    def _find_level_windows(self, gray: np.ndarray, level: Level) -> Windows:
        positions, margins = self.scan_level(level.downscale(gray), level)
        origins = np.rint(positions.astype(np.float32) * level.scale)
        size = np.rint(np.array([self.cascade.width, self.cascade.height], np.float32) * level.scale)
        return Windows(np.concatenate([origins, origins + size], 1), margins)

    def _build_plan(self, step: int, pitch: int) -> ScanPlan:
        """The cascade as offsets into a table of shape (rows, integral images, step, pitch)."""
        cascade = self.cascade

        def compute_offsets(columns: np.ndarray, rows: np.ndarray, plane: np.ndarray) -> np.ndarray:
            line = rows * (3 if self._tilted else 2) + plane
            return (line * step + columns % step) * pitch + columns // step

        inset = np.array([1, 1, cascade.width - 2, cascade.height - 2])
        planes = np.where(cascade.tilted, TILTED, SUMS)[:, None, None]
        return ScanPlan(
            compute_offsets(*compute_corners(cascade.rectangles, cascade.tilted[:, None]), planes).reshape(-1, 4),
            compute_offsets(*compute_corners(inset), np.array([[SUMS], [SQUARES]])),
            float(inset[2] * inset[3]),
            cascade.weights,
            cascade.thresholds,
            cascade.votes,
            cascade.jumps,
            cascade.stage_ends,
            (cascade.stage_thresholds - STAGE_TOLERANCE).astype(np.float64),
            bool(cascade.cumulative),
            bool((cascade.jumps > 1).any()),
        )
