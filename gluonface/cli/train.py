"""gluonface train"""

import os
from pathlib import Path
from typing import Any

import click

from gluonface.cli.options import Number
from gluonface.cli.settings import configure, parse_assignments
from gluonface.core.extras import require_training
from gluonface.core.model_file import DEFAULT_MODEL
from gluonface.training.recipe_file import load_recipe
from gluonface.training.recipes import RECIPES
from gluonface.training.run import TRAINING_BACKENDS, Run

EXISTING = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
RUN_OPTIONS = [
    click.argument("data", type=EXISTING),
    click.option("--output", type=FOLDER, required=True, help="The directory for checkpoint, log and model file."),
    click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A recipe or network setting."),
    click.option("--images", type=FOLDER, show_default="the JSON file's directory", help="Where COCO's images are."),
    click.option("--validation", type=EXISTING, help="A COCO JSON file to validate on, in place of WIDER's own."),
    click.option("--allow-missing", is_flag=True, help="Train on the images that are there, if some are not."),
    click.option("--init", metavar="MODEL", help="Start from a model file, or from a zoo name's shipped weights."),
    click.option("--pretrained-base", is_flag=True, help="Start from an ImageNet backbone, downloading it."),
    click.option("--devices", default="cpu", help="Such as gpu0,gpu1 or cpu0,cpu1. Each takes one batch per step."),
    click.option("--sync-norm", is_flag=True, help="Share BatchNorm statistics between this process's GPUs."),
    click.option("--mixed-precision", is_flag=True, help="Run convolutions in 16 bits, on GPUs."),
    click.option("--threads", type=click.IntRange(1), show_default="the cores", help="Threads for MXNet's operators."),
    click.option("--loaders", type=click.IntRange(1), default=Run.loaders, help="Processes that prepare batches."),
    click.option("--cache", type=FOLDER, help="Keep decoded images here, at 3 bytes a pixel, to load faster."),
    click.option("--checkpoint-minutes", type=Number(0), default=Run.checkpoint_minutes, help="How often to save."),
    click.option("--validate-every", type=click.IntRange(0), default=Run.validate_every, help="Steps; 0 for never."),
    click.option(
        "--backend",
        type=click.Choice(TRAINING_BACKENDS, case_sensitive=False),
        default=Run.backend,
        help="What runs the forward and backward passes.",
    ),
]


def run_options(function: Any) -> Any:
    """The options that `train` and `experiment` share."""
    for option in reversed(RUN_OPTIONS):
        function = option(function)
    return function


def prepare_process(threads: int | None) -> None:
    """Check that MXNet is installed, and set the thread count that it reads on import."""
    require_training()
    if threads:
        os.environ["OMP_NUM_THREADS"] = str(threads)
    import cv2
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # NumPy's matrices are small here, and its idle threads would spin
    cv2.setNumThreads(1)  # and so are the crops


@click.command("train")
@click.option("--model", show_default=DEFAULT_MODEL, help="The zoo name of the network to train.")
@click.option("--recipe", default="lean", help=f"How to train: {', '.join(RECIPES)}, or a recipe file.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Decides the first weights and the batches.")
@run_options
def command(model: str | None, recipe: str, assignments: tuple[str, ...], threads: int | None, **options: Any) -> None:
    """Train PyramidKey on DATA: a WIDER FACE directory, a COCO JSON or JSON Lines file, or the directory that a recipe
    file's data sets are in.

    Run the same command again to resume, or with more steps to go on.
    """
    recipe_file = load_recipe(recipe, options["data"])
    settings = recipe_file.settings | parse_assignments(assignments)
    config, chosen = configure(model or recipe_file.model or DEFAULT_MODEL, recipe_file.base, settings)
    options["init"] = options["init"] or recipe_file.init
    prepare_process(threads)
    from gluonface.training.loop import train

    run = Run(config=config, recipe=chosen, data_sets=recipe_file.data, **options)
    if train(run):
        click.echo(run.model_path)
