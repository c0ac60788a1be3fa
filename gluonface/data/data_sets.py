"""The data sets that a training run mixes, in any of the supported label formats."""

import math
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from gluonface.core.errors import InputError
from gluonface.data import json_lines
from gluonface.data.coco import read_coco
from gluonface.data.holdout import is_held_out
from gluonface.data.sample import Sample
from gluonface.data.wider import read_wider


@dataclass(frozen=True)
class DataSetConfig:
    """Which images form a data set, and how they are sampled. docs/training.md describes the fields."""

    path: Path
    images: Path | None = None
    source: str | None = None
    pattern: str | None = None
    hold_out: bool = False
    fraction: float = 1.0
    min_face_size: float = 0.0
    max_face_size: float = math.inf
    fully_labelled: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.fraction < math.inf:
            raise InputError(f"fraction={self.fraction} must be a positive number")
        if not 0 <= self.min_face_size < self.max_face_size:
            raise InputError(f"min_face_size={self.min_face_size} must be from 0 to max_face_size={self.max_face_size}")
        if self.source is not None and not self.is_json_lines:
            raise InputError(f"source={self.source!r} needs a JSON Lines file, which {self.path} is not")

    @property
    def is_json_lines(self) -> bool:
        return self.path.name.lower().endswith(json_lines.SUFFIXES)

    @property
    def name(self) -> str:
        """The name in logs, checkpoints and model files. It does not depend on the data set's location."""
        base_name = "WIDER FACE train" if self.path.is_dir() else self.path.name
        return " ".join([base_name, *(f"[{selector}]" for selector in (self.source, self.pattern) if selector)])


@dataclass(frozen=True, eq=False)
class DataSet:
    config: DataSetConfig
    samples: list[Sample]


def read_samples(
    path: Path, image_directory: Path | None = None, allow_missing: bool = False, source: str | None = None
) -> list[Sample]:
    """The samples of a WIDER FACE directory's training split, a JSON Lines file or a COCO JSON file."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        return read_wider(path, "train", allow_missing)
    if path.name.lower().endswith(json_lines.SUFFIXES):
        return json_lines.read_json_lines(path, image_directory, allow_missing, source)
    return read_coco(path, image_directory, allow_missing)


def read_data_set(config: DataSetConfig, allow_missing: bool = False) -> DataSet:
    """The samples that `config` selects. `pattern` is matched against the end of each image's path."""
    samples = [
        sample
        for sample in read_samples(config.path, config.images, allow_missing, config.source)
        if not (config.hold_out and is_held_out(sample.path))
        and (config.pattern is None or fnmatchcase(sample.path.absolute().as_posix(), f"*/{config.pattern}"))
    ]
    if not samples:
        raise InputError(f"{config.path} has no image with pattern={config.pattern!r} and hold_out={config.hold_out}")
    return DataSet(config, samples)
