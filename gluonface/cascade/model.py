"""A cascade as plain arrays, and its file."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gluonface.cascade.integral import compute_corners
from gluonface.core.errors import InputError
from gluonface.core.tensor_file import read_tensor_file, write_tensor_file

KIND = "cascade"
FORMAT_VERSION = 1
MIN_SIDE, MAX_SIDE = 3, 256
"""Bounds on a window's sides. Above them, its sum of squares would not fit 32 bits."""
MIN_DEVIATION = 10
"""Windows whose grey levels have no greater standard deviation are rejected before the first stage."""
STAGE_TOLERANCE = np.float32(1e-5)
"""A sum may fall short of its stage's threshold by this much, as in OpenCV."""

NODE_ARRAYS = {
    "rectangles": (np.int32, (3, 4)),
    "weights": (np.float32, (3,)),
    "tilted": (np.bool_, ()),
    "thresholds": (np.float32, ()),
    "votes": (np.float32, (2,)),
    "jumps": (np.int32, (2,)),
}
STAGE_ARRAYS = {"stage_ends": (np.int32, ()), "stage_thresholds": (np.float32, ())}
ARRAYS = NODE_ARRAYS | STAGE_ARRAYS


@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages of decision nodes. A window must pass every stage, by a sum of votes that reaches the stage's threshold.

    A node's value is a weighted sum of rectangle sums, divided by area × standard deviation of the window inset by one
    pixel. A value below the node's threshold takes branch 0, any other branch 1. Construction checks every index.

    Attributes:
        width, height: The window.
        rectangles: (N, 3, 4) int32 x, y, width, height.
        weights: (N, 3) float32, 0 for an unused rectangle.
        tilted: (N,) bool, whether the node's rectangles are rotated by 45°.
        thresholds: (N,) float32.
        votes: (N, 2) float32, what each branch adds to the sum.
        jumps: (N, 2) int32, the offset of the next node for each branch: 1 for stumps, and more inside trees.
        stage_ends: (S,) int32, one past each stage's last node.
        stage_thresholds: (S,) float32.
        cumulative: Whether each stage starts from the previous stage's sum, rather than from 0.
        training: The settings and per-stage statistics of its training.
    """

    width: int
    height: int
    rectangles: np.ndarray
    weights: np.ndarray
    tilted: np.ndarray
    thresholds: np.ndarray
    votes: np.ndarray
    jumps: np.ndarray
    stage_ends: np.ndarray
    stage_thresholds: np.ndarray
    cumulative: bool = False
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not all(isinstance(side, int) and MIN_SIDE <= side <= MAX_SIDE for side in (self.width, self.height)):
            raise InputError(f"the window is {self.width}×{self.height}; sides must be {MIN_SIDE} to {MAX_SIDE} pixels")
        if not isinstance(self.training, dict):
            raise InputError(f"training must be a mapping, not {type(self.training).__name__}")
        for name, (dtype, shape) in ARRAYS.items():
            array, count = getattr(self, name), (self.thresholds if name in NODE_ARRAYS else self.stage_ends).size
            if array.dtype != dtype or array.shape != (count, *shape) or not np.isfinite(array).all():
                raise InputError(f"{name} must be finite {np.dtype(dtype)} values of shape {(count, *shape)}")
        bounds = np.r_[0, self.stage_ends].astype(np.int64)
        if (np.diff(bounds) < 1).any() or bounds[-1] != len(self.thresholds):
            raise InputError(f"stage_ends must be strictly increasing from 1, and end at {len(self.thresholds)}")
        remaining_node_counts = np.repeat(self.stage_ends, np.diff(bounds)) - np.arange(bounds[-1])
        invalid = ((self.jumps < 1) | (self.jumps > remaining_node_counts[:, None])).any(1)
        if invalid.any():
            index = invalid.argmax()
            raise InputError(
                f"jumps[{index}]={self.jumps[index].tolist()} must be in 1..{remaining_node_counts[index]}"
            )
        columns, rows = compute_corners(self.rectangles, self.tilted[:, None])
        outside = ((columns < 0) | (columns > self.width) | (rows < 0) | (rows > self.height)).any((1, 2))
        if outside.any():
            raise InputError(f"a rectangle of node {outside.argmax()} leaves the {self.width}×{self.height} window")

    @classmethod
    def create_empty(cls, side: int) -> "Cascade":
        """A cumulative cascade with no stage yet."""
        arrays: dict[str, Any] = {name: np.zeros((0, *shape), dtype) for name, (dtype, shape) in ARRAYS.items()}
        return cls(side, side, **arrays, cumulative=True)

    def serialize(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The header and tensors of a file."""
        header = {name: getattr(self, name) for name in ("width", "height", "cumulative", "training")}
        return header, {name: getattr(self, name) for name in ARRAYS}

    def get_stage_ranges(self) -> list[range]:
        """The node indices of each stage."""
        ends = self.stage_ends.tolist()
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def save_cascade(cascade: Cascade, path: str | os.PathLike[str]) -> None:
    write_tensor_file(path, KIND, FORMAT_VERSION, *cascade.serialize())


def load_cascade(path: str | os.PathLike[str]) -> Cascade:
    header, tensors = read_tensor_file(path, KIND, FORMAT_VERSION)
    try:
        return Cascade(**header, **tensors)  # type: ignore[arg-type]
    except (InputError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is a damaged cascade: {error}") from error
