"""A grid of configurations and seeds, trained and scored one after another."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from gluonface.core.errors import InputError
from gluonface.core.files import atomic_path
from gluonface.core.model_file import ModelFile
from gluonface.data.coco import read_coco
from gluonface.data.landmark_sets import read_landmark_set
from gluonface.data.wider import read_wider
from gluonface.evaluation.landmarks import evaluate_landmarks
from gluonface.evaluation.samples import evaluate_samples
from gluonface.evaluation.wider import evaluate_wider
from gluonface.inference.protocols import run_protocol
from gluonface.training.dataset import open_training_finder
from gluonface.training.loop import train
from gluonface.training.run import Run

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
Scores = dict[str, float | None]


@dataclass(frozen=True)
class Scoring:
    """How each model is measured: on every `every`th validation image, and on directories of landmark labels."""

    protocol: str = "paper"
    every: int = 1
    landmarks: Sequence[Path] = ()

    def check(self, run: Run) -> None:
        """Read the labels, so that a fault in them shows before any training."""
        if run.validation:
            read_coco(run.validation, run.images, run.allow_missing)
        elif run.data.is_dir():
            read_wider(run.data, "val", run.allow_missing)
        else:
            raise InputError("an experiment on COCO data needs --validation, a JSON file of other images")
        for directory in self.landmarks:
            read_landmark_set(directory)

    def score(self, run: Run) -> Scores:
        """AP in percent and landmark error × 100, without the gate, which the paper does not have."""
        finder = open_training_finder(ModelFile.load(run.model_path), run, gate=False)
        predict = partial(run_protocol, finder, protocol=self.protocol)
        scores: Scores
        if run.validation:
            samples = read_coco(run.validation, run.images, run.allow_missing)
            scores = {"AP": evaluate_samples(samples[:: self.every], predict)}
        else:
            precisions = evaluate_wider(run.data, predict, self.every, run.allow_missing).average_precision
            scores = {"Hard": precisions["hard"], "Overall": sum(precisions.values()) / len(precisions)}
        for directory in self.landmarks:
            error = evaluate_landmarks(
                read_landmark_set(directory), partial(run_protocol, finder, protocol="original")
            ).mae
            scores[f"{directory.name} mAE"] = None if error is None else 100 * error
        return scores


def run_experiment(run: Run, scoring: Scoring) -> Scores:
    """Train and score the run, unless its directory holds the result of the same settings.

    A finished run can be scored in another way, but not trained in another: it would keep its weights.
    """
    path = run.output / "result.json"
    requested = {
        "format_version": FORMAT_VERSION,
        "settings": [asdict(run.config), asdict(run.recipe), run.seed, asdict(scoring), run.data, run.validation],
        "start": {"init": run.init, "pretrained_base": run.pretrained_base},
    }
    requested = json.loads(json.dumps(requested, default=str))
    if path.exists():
        saved = json.loads(path.read_bytes())
        before, now = (each["settings"][1] | each.get("start", {}) for each in (saved, requested))
        run.require_same(before, now, "the result of", "choose another output directory")
        if requested.items() <= saved.items():
            return saved["scores"]
    logger.info("Running %s", run.output)
    train(run)
    scores = scoring.score(run)
    with atomic_path(path) as partial_path:
        partial_path.write_text(json.dumps(requested | {"scores": scores}, indent=1), encoding="utf-8")
    return scores
