"""Where each anchor of a training batch lies, in the image and in the network's flat output."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gluonface.core.anchors import ANCHORS_PER_CELL, CENTRE_OFFSET, cell_anchors, pyramid_cells


@dataclass(frozen=True)
class AnchorLayout:
    """Anchors are ordered by level, image, row, column and side. Level i covers the first `images[i]` images."""

    size: int
    strides: tuple[int, ...]
    images: tuple[int, ...]

    @cached_property
    def sides(self) -> np.ndarray:
        """Each level's rows, which equal its columns."""
        return -(-self.size // np.array(self.strides))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each level's first anchor, and then the number of anchors."""
        return np.concatenate([[0], np.cumsum(self.sides**2 * self.images * ANCHORS_PER_CELL)])

    @cached_property
    def anchors(self) -> np.ndarray:
        """(A, 3) centre x, centre y, side."""
        levels = [cell_anchors(pyramid_cells(self.size, self.size, (stride,))) for stride in self.strides]
        return np.concatenate([np.tile(level, (count, 1)) for level, count in zip(levels, self.images, strict=True)])

    @property
    def anchor_count(self) -> int:
        return int(self.starts[-1])

    def gather_image(self, flat: np.ndarray, image: int) -> np.ndarray:
        """One image's entries of an (A,) array, level by level."""
        return np.concatenate([self.grid(flat, level, image).ravel() for level in self.get_image_levels(image)])

    def locate_in_batch(self, indices: np.ndarray, image: int) -> np.ndarray:
        """Convert `indices` into the result of `gather_image` to indices into the (A,) array."""
        levels = self.get_image_levels(image)
        counts = self.sides[levels] ** 2 * ANCHORS_PER_CELL
        ends = np.cumsum(counts)
        shifts = self.starts[levels] + image * counts - (ends - counts)
        return indices + shifts[np.searchsorted(ends, indices, "right")]

    def get_image_levels(self, image: int) -> list[int]:
        return [level for level, count in enumerate(self.images) if image < count]

    def grid(self, flat: np.ndarray, level: int, image: int) -> np.ndarray:
        """One image's part of a per-anchor array on one level, as a (rows, columns, 3, ...) view."""
        side = self.sides[level]
        part = flat[self.starts[level] : self.starts[level + 1]]
        return part.reshape(self.images[level], side, side, ANCHORS_PER_CELL, *flat.shape[1:])[image]

    def window(self, level: int, box: np.ndarray, margin: float = 0) -> tuple[slice, slice]:
        """The rows and columns whose centres lie within `margin` of the box."""
        x1, y1, x2, y2 = (box + np.array([-margin, -margin, margin, margin]) - CENTRE_OFFSET) / self.strides[level]
        return slice(max(int(np.ceil(y1)), 0), int(y2) + 1), slice(max(int(np.ceil(x1)), 0), int(x2) + 1)

    def near(self, image: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (N, K) anchors of the 3×3 cells around each of (N, 2) points on every level, and which of them exist."""
        levels = self.get_image_levels(image)
        strides, sides, starts = (np.asarray(a)[levels, None] for a in (self.strides, self.sides, self.starts))
        nearest = np.minimum(np.rint((points[:, None] - CENTRE_OFFSET) / strides).astype(int), sides - 1)
        columns, rows = nearest[..., :1] + np.tile([-1, 0, 1], 3), nearest[..., 1:] + np.repeat([-1, 0, 1], 3)
        exists = (rows >= 0) & (rows < sides) & (columns >= 0) & (columns < sides)
        firsts = starts + ((image * sides + rows) * sides + columns) * exists * ANCHORS_PER_CELL
        shape = len(points), 9 * len(levels) * ANCHORS_PER_CELL
        indices = (firsts[..., None] + np.arange(ANCHORS_PER_CELL)).reshape(shape)
        return indices, np.repeat(exists, ANCHORS_PER_CELL, 2).reshape(shape)
