"""Measures recall on masked faces, on rolled faces, and under grain and screen stripes. See docs/evaluation.md."""

import json
from pathlib import Path

import click
import cv2

from gluonface.cli import evaluate_options, options
from gluonface.core.errors import InputError
from gluonface.core.model_file import DEFAULT_MODEL
from gluonface.evaluation.robustness import Measurements, measure_masks, measure_noise, measure_roll

MEASUREMENTS = ("masks", "roll", "noise")
ROLL_IMAGE_COUNT = 400
NOISE_IMAGE_COUNT = 150


@click.command(context_settings={"show_default": True})
@click.argument("data_root", type=evaluate_options.FOLDER)
@click.option("--model", "models", multiple=True, default=[DEFAULT_MODEL], help="A model or YuNet file. Repeatable.")
@click.option("--only", type=click.Choice(MEASUREMENTS), multiple=True, default=MEASUREMENTS, help="Repeatable.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the choice of images and the perturbations.")
@options.threshold_option
@evaluate_options.json_option
def main(
    data_root: Path, models: tuple[str, ...], only: tuple[str, ...], seed: int, threshold: float | None, as_json: bool
) -> None:
    """DATA_ROOT contains people/{mafa,kaggle_mask,web_mask}, aflw2000 and widerface. Runs on one thread."""
    cv2.setNumThreads(1)
    results: Measurements = {}
    try:
        searches = [evaluate_options.open_thresholded_search(threshold, model=model) for model in models]
        predictors, thresholds = zip(*searches, strict=True)
        if "masks" in only:
            results |= measure_masks(data_root / "people", predictors)
        if "roll" in only:
            results |= measure_roll(data_root / "aflw2000", predictors, ROLL_IMAGE_COUNT, seed)
        if "noise" in only:
            results |= measure_noise(data_root / "widerface", predictors, NOISE_IMAGE_COUNT, seed)
    except (InputError, OSError) as error:
        raise click.ClickException(str(error)) from error
    for index, model in enumerate(models):
        if as_json:
            recalls = {name: by_model[index]._asdict() for name, by_model in results.items()}
            click.echo(json.dumps({"model": model, "threshold": thresholds[index], **recalls}))
        else:
            click.echo(f"{model}, threshold {thresholds[index]:g}")
            for name, by_model in results.items():
                click.echo(f"{by_model[index].format_counts()} {name}")


if __name__ == "__main__":
    main()
