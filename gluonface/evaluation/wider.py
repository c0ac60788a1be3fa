"""Scoring a detector, or a folder of its predictions, on WIDER FACE validation."""

import os
from dataclasses import dataclass
from pathlib import Path

from gluonface.core.errors import InputError
from gluonface.core.images import read_image
from gluonface.data.wider import get_image_directory, select_present_files
from gluonface.data.wider_truth import SUBSETS, Truth, read_truth
from gluonface.evaluation.average_precision import Curve, Matches, match, precision_recall
from gluonface.evaluation.predictions import read_prediction, write_prediction
from gluonface.evaluation.running import Predict, map_images


@dataclass(frozen=True)
class WiderResult:
    """The precision-recall curve of "easy", "medium" and "hard", and the number of images behind them."""

    curves: dict[str, Curve]
    images: int

    @property
    def average_precision(self) -> dict[str, float]:
        """AP in percent, by subset."""
        return {subset: curve.average_precision for subset, curve in self.curves.items()}


def evaluate_wider(
    root: str | os.PathLike[str],
    predict: Predict,
    every: int = 1,
    allow_missing: bool = False,
    jobs: int = 1,
    save_to: Path | None = None,
) -> WiderResult:
    """Score a detector on the validation images of the widerface folder `root`.

    Args:
        predict: Finds an image's faces, down to a low score.
        every: Takes the first image of the official list and every such one after it.
        allow_missing: Whether to score the images that are there, if some are not.
        jobs: How many threads call `predict` at once.
        save_to: A new or empty folder for the official prediction files.
    """
    if save_to is not None and save_to.exists() and any(save_to.iterdir()):
        raise InputError(f"{save_to} is not empty: predictions need a new or empty folder")
    folder = get_image_directory(Path(root), "val")

    def score(truth: Truth) -> Matches:
        faces = predict(read_image(folder / f"{truth.name}.jpg"))
        if save_to is not None:
            write_prediction(save_to / f"{truth.name}.txt", faces)
        return match(faces, truth.boxes, truth.counted)

    return _result(map_images(score, _available(root, every, folder, ".jpg", allow_missing), jobs))


def evaluate_predictions(
    root: str | os.PathLike[str], folder: Path, every: int = 1, allow_missing: bool = False
) -> WiderResult:
    """Score an official prediction folder, `event/stem.txt`. Needs the labels under `root`, but no images."""

    def score(truth: Truth) -> Matches:
        return match(read_prediction(folder / f"{truth.name}.txt"), truth.boxes, truth.counted)

    return _result(map_images(score, _available(root, every, folder, ".txt", allow_missing)))


def _available(root: str | os.PathLike[str], every: int, folder: Path, suffix: str, allow_missing: bool) -> list[Truth]:
    truths = {truth.name + suffix: truth for truth in read_truth(root)[::every]}
    return [truths[name] for name in select_present_files(folder, list(truths), allow_missing, f"{suffix} files")]


def _result(matches: list[Matches]) -> WiderResult:
    return WiderResult(dict(zip(SUBSETS, precision_recall(matches), strict=True)), len(matches))
