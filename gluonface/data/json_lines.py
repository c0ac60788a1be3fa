"""Labels as JSON Lines, with one image on each line. docs/data.md describes the format."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.pixels import check_size
from gluonface.data.label_lines import Line, read_lines
from gluonface.data.sample import Sample
from gluonface.data.wider import select_present_files

SUFFIXES = (".jsonl", ".jsonl.gz")
BOX_KINDS = ("face", "ignore", "hard_negative")


def read_json_lines(
    path: Path, image_directory: Path | None = None, allow_missing: bool = False, source: str | None = None
) -> list[Sample]:
    """The labelled images, or only those of `source`. Paths are relative to `image_directory`, or else to the file.

    A line's coordinates refer to the upright image (EXIF orientation applied), resized to its `width` and `height`.
    """
    directory = image_directory or path.parent
    records = [_parse_line(line, directory) for line in read_lines(path)]
    if not records:
        raise InputError(f"{path} lists no images")
    selected = [(name, sample) for name, own_source, sample in records if source in (None, own_source)]
    if not selected:
        sources = ", ".join(sorted({repr(own_source) for _, own_source, _ in records}))
        raise InputError(f"{path} has no line with source={source!r}; its sources are {sources}")
    present = set(select_present_files(directory, [name for name, _ in selected], allow_missing))
    return [sample for name, sample in selected if name in present]


def _parse_line(line: Line, directory: Path) -> tuple[str, Any, Sample]:
    """The line's relative path, source and sample."""
    try:
        record = json.loads(line.text)
        name = record["path"].replace("\\", "/")
        return name, record.get("source"), _parse_sample(record, directory / name)
    except KeyError as error:
        raise line.error(f"the key {error}") from error
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise line.error(f"a JSON object that describes an image ({error})") from error


def _parse_sample(record: dict[str, Any], path: Path) -> Sample:
    width, height = int(record["width"]), int(record["height"])
    weight = float(record.get("weight", 1))
    if min(width, height) < 1 or not 0 < weight < math.inf:
        raise ValueError(f"width={width}, height={height} and weight={weight} must be positive")
    check_size(width, height)
    entries = record["boxes"]
    kinds = np.array([entry.get("kind", "face") for entry in entries], object)
    if unknown := set(kinds) - set(BOX_KINDS):
        raise ValueError(f"kind={unknown.pop()!r} must be one of {', '.join(BOX_KINDS)}")
    boxes = np.array([entry["box"] for entry in entries], np.float32).reshape(len(entries), 4)
    if not np.isfinite(boxes).all() or (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("each box must be x1, y1, x2, y2 with x1 <= x2 and y1 <= y2")
    points = [entry.get("landmarks") or [math.nan] * 10 for entry in entries]
    landmarks = np.array(points, np.float32).reshape(len(entries), 5, 2)
    if np.isinf(landmarks).any():
        raise ValueError("landmarks must be finite or null")
    kept = kinds != "hard_negative"
    return Sample(path, boxes[kept], landmarks[kept], kinds[kept] == "ignore", (width, height), weight, boxes[~kept])
