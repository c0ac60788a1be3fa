"""The attentional cascade: mine negatives, boost a stage, save, and repeat until the target is met."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gluonface.cascade.features import WINDOW_SIZE
from gluonface.cascade.model import Cascade, load_cascade, save_cascade
from gluonface.cascade.negatives import mine_negatives
from gluonface.cascade.positives import augment_crops
from gluonface.cascade.settings import Settings
from gluonface.cascade.stage import Patches, Stage, append_stage, train_stage
from gluonface.core.errors import InputError
from gluonface.core.tensor_file import read_tensor_file, write_tensor_file
from gluonface.data.sample import Sample

logger = logging.getLogger(__name__)

HOLD_OUT_EVERY = 10
"""Every tenth face is excluded from boosting, and sets the stage thresholds."""
HELD_OUT_FRACTION = 0.25
"""Held-out patches for each patch to train on."""
MIN_NEGATIVE_FRACTION = 0.25
"""Training stops if a pass over all backgrounds gives less than this fraction of `Settings.negatives`."""
NEGATIVES_KIND, NEGATIVES_VERSION = "negatives", 1


class TrainingData(NamedTuple):
    """(N, 64, 64) uint8 face crops, images whose faces (if any) are labelled, and the names of their sources."""

    crops: np.ndarray
    backgrounds: Sequence[Sample]
    sources: list[str]


def get_negatives_path(output: Path) -> Path:
    """Where training keeps the negatives that it has mined, which spares a resumed run from mining them again."""
    return output.with_name(f"{output.name}.negatives")


def load_initial_cascade(output: Path, resume: bool) -> Cascade:
    """The saved stages to resume from, if any. Without `resume`, an existing output is an error."""
    if not output.exists():
        return Cascade.create_empty(WINDOW_SIZE)
    if not resume:
        raise InputError(f"{output} exists: pass --resume to add stages to it, or choose another output")
    cascade = load_cascade(output)
    if not cascade.cumulative or (cascade.width, cascade.height) != (WINDOW_SIZE, WINDOW_SIZE):
        raise InputError(f"{output} was not made by this trainer, so its training cannot be resumed")
    return cascade


def train_cascade(cascade: Cascade, data: TrainingData, output: Path, settings: Settings) -> Cascade:
    """Add stages to the result of `load_initial_cascade`.

    `output` is a usable cascade after every stage. Raises InputError if the faces or the negatives run out.
    """
    crops, backgrounds, sources = data
    if len(crops) < HOLD_OUT_EVERY or not backgrounds:
        raise InputError(
            f"training needs at least {HOLD_OUT_EVERY} faces and one background, "
            f"and has {len(crops)} and {len(backgrounds)}"
        )
    is_held_out = np.arange(len(crops)) % HOLD_OUT_EVERY == 0
    held_out_count = max(round(settings.positives * HELD_OUT_FRACTION), 1)
    held_out_pixels = augment_crops(crops[is_held_out], held_out_count, np.random.default_rng([settings.seed, 0]))
    crops = crops[~is_held_out]
    negatives = (
        _load_negatives(output) if cascade.get_stage_ranges() else np.zeros((0, WINDOW_SIZE, WINDOW_SIZE), np.uint8)
    )
    run = {"settings": asdict(settings), "faces": len(is_held_out), "backgrounds": len(backgrounds), "sources": sources}
    for stage_number in range(len(cascade.get_stage_ranges()) + 1, settings.max_stages + 1):
        start_time, rng = time.process_time(), np.random.default_rng([settings.seed, stage_number])
        kept = Patches.select_accepted(cascade, negatives).pixels[: settings.negatives - 1]
        mined = mine_negatives(cascade, backgrounds, settings.negatives - len(kept), settings.target, rng)
        if stage_number > 1 and mined.rate <= settings.target:
            logger.info("Target met: the cascade accepts %.2g of the background windows", mined.rate)
            break
        negatives = np.concatenate([kept, mined.patches])
        if len(negatives) < MIN_NEGATIVE_FRACTION * settings.negatives:
            raise InputError(_describe_shortage(cascade, len(negatives), mined.rate, output, settings))
        faces = Patches.select_accepted(cascade, augment_crops(crops, settings.positives, rng))
        held_out = Patches.select_accepted(cascade, held_out_pixels)
        if not len(faces.sums) or not len(held_out.sums):
            raise InputError(
                f"no face is left for stage {stage_number}: they lack contrast, or the earlier stages reject them"
            )
        stage = train_stage(faces, held_out, Patches.select_accepted(cascade, negatives), settings, rng)
        statistics = {
            "negatives": len(negatives),
            "mined_rate": mined.rate,
            "cpu_seconds": time.process_time() - start_time,
        }
        cascade = _record_stage(append_stage(cascade, stage), stage, run, statistics)
        save_cascade(cascade, output)
        write_tensor_file(get_negatives_path(output), NEGATIVES_KIND, NEGATIVES_VERSION, {}, {"patches": negatives})
        _log_stage(stage_number, stage, mined.rate, settings)
    else:
        logger.info("Stopped at the limit of %d stages", settings.max_stages)
    return cascade


def _load_negatives(output: Path) -> np.ndarray:
    path = get_negatives_path(output)
    if not path.exists():
        return np.zeros((0, WINDOW_SIZE, WINDOW_SIZE), np.uint8)
    patches = read_tensor_file(path, NEGATIVES_KIND, NEGATIVES_VERSION)[1].get("patches")
    if patches is None or patches.dtype != np.uint8 or patches.shape[1:] != (WINDOW_SIZE, WINDOW_SIZE):
        raise InputError(f"{path} is damaged: delete it, and the negatives will be mined again")
    return patches


def _record_stage(cascade: Cascade, stage: Stage, run: dict[str, Any], statistics: dict[str, Any]) -> Cascade:
    """Record the new stage in `cascade.training`, and the run's settings if they are new."""
    runs, stages = cascade.training.get("runs", []), cascade.training.get("stages", [])
    if runs[-1:] != [run]:
        runs = [*runs, run]
    rates = {"detection_rate": stage.detection_rate, "false_positive_rate": stage.false_positive_rate}
    stages = [*stages, {"run": len(runs) - 1, "stumps": len(stage.stumps), **rates, **statistics}]
    return replace(cascade, training={**cascade.training, "runs": runs, "stages": stages})


def _log_stage(stage_number: int, stage: Stage, mined_rate: float, settings: Settings) -> None:
    logger.info(
        "Stage %d: %d stumps keep %.2f%% of the held-out faces and %.1f%% of the negatives, mined at a rate of %.2g",
        stage_number,
        len(stage.stumps),
        100 * stage.detection_rate,
        100 * stage.false_positive_rate,
        mined_rate,
    )
    if stage.false_positive_rate > settings.false_positive_rate:
        logger.warning("Stage %d reached the limit of stumps before its false-positive rate", stage_number)


def _describe_shortage(cascade: Cascade, found: int, rate: float, output: Path, settings: Settings) -> str:
    shortage = f"the negatives ran out: all backgrounds together gave {found:,} of the {settings.negatives:,} requested"
    if not cascade.get_stage_ranges():
        return f"{shortage}. Add larger or more textured backgrounds, or lower --negatives"
    return (
        f"{shortage}. {output} holds the {len(cascade.stage_ends)} finished stages, which accept {rate:.2g} of the "
        f"background windows (target {settings.target:g}). Add backgrounds or lower --negatives, and pass --resume"
    )
