"""Everything that a run needs in order to resume, in one file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.tensor_file import Tensors, read_tensor_file, write_tensor_file

FORMAT_VERSION = 2
GROUPS = {"weights": "weights", "averaged": "averaged", "optimizer": "optimizer", "mistakes": "hard_negatives"}
"""By the prefix of a tensor's name in the file, the attribute that holds it."""


@dataclass
class Checkpoint:
    """A run after `step` steps.

    Attributes:
        config: The network's settings.
        recipe: The recipe's settings.
        seed: With the step, it decides each batch.
        data: The name of the data set.
        earlier: The records of the runs that made the starting weights.
        core_seconds: Processor time so far, of all workers.
        plain_relu: Whether the weights belong to the network with ReLU in place of ReLU6.
        weights, averaged: The current weights, and their moving average.
        optimizer: As `Learner.optimizer_state` gives it.
        hard_negatives: By image file name, (N, 5) false detections of the last mining pass, with their scan scales.
    """

    config: dict[str, Any]
    recipe: dict[str, Any]
    seed: int
    data: str
    earlier: list[dict[str, Any]]
    plain_relu: bool
    weights: Tensors
    averaged: Tensors
    step: int = 0
    core_seconds: float = 0.0
    optimizer: Tensors = field(default_factory=dict)
    hard_negatives: Tensors = field(default_factory=dict)

    def save(self, path: Path) -> None:
        header = {key: value for key, value in vars(self).items() if key not in GROUPS.values()}
        tensors = {
            f"{prefix}/{name}": value
            for prefix, group in GROUPS.items()
            for name, value in getattr(self, group).items()
        }
        write_tensor_file(path, "checkpoint", FORMAT_VERSION, header, tensors)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        header, tensors = read_tensor_file(path, "checkpoint", FORMAT_VERSION)
        groups: dict[str, Any] = {group: {} for group in GROUPS.values()}
        try:
            for key, value in tensors.items():
                prefix, _, name = key.partition("/")
                groups[GROUPS[prefix]][name] = value
            groups["hard_negatives"] = {
                name: _add_scale_column(rows) for name, rows in groups["hard_negatives"].items()
            }
            return cls(**header, **groups)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: the checkpoint is damaged ({error})") from error


def _add_scale_column(rows: np.ndarray) -> np.ndarray:
    """Format version 1 has only the boxes. They take the image's own scale."""
    return np.insert(rows, 4, 1, 1) if rows.shape[1:] == (4,) else rows
