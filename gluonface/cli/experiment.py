"""gluonface experiment"""

from itertools import product
from pathlib import Path
from typing import Any

import click

from gluonface.cli.evaluate_options import FOLDER
from gluonface.cli.settings import configure, parse_assignments
from gluonface.cli.train import prepare_process, run_options
from gluonface.core.model_file import DEFAULT_MODEL
from gluonface.evaluation.comparison import comparison_table
from gluonface.inference.protocols import PROTOCOLS
from gluonface.training.recipes import RECIPES
from gluonface.training.run import Run


@click.command("experiment")
@click.option("--model", "models", multiple=True, default=[DEFAULT_MODEL], help="A zoo name. Each gets a table.")
@click.option("--recipe", type=click.Choice(list(RECIPES), case_sensitive=False), default="paper", help="How to train.")
@click.option("--vary", multiple=True, metavar="KEY=A,B,...", help="Try each value of a recipe or network setting.")
@click.option("--seeds", type=click.IntRange(1), default=1, help="Runs of each configuration.")
@click.option("--protocol", type=click.Choice(PROTOCOLS, case_sensitive=False), default="paper", help="How to score.")
@click.option("--every", type=click.IntRange(1), default=1, help="Score on every such validation image.")
@click.option("--landmarks", type=FOLDER, multiple=True, help="A folder of AFLW2000 or iBUG labels to measure on.")
@run_options
def command(
    models: tuple[str, ...],
    recipe: str,
    vary: tuple[str, ...],
    seeds: int,
    protocol: str,
    every: int,
    landmarks: tuple[Path, ...],
    assignments: tuple[str, ...],
    output: Path,
    threads: int | None,
    **options: Any,
) -> None:
    """Train and score every combination of settings and seeds on DATA, and compare them.

    Run the same command again to resume: finished runs are not repeated.
    """
    axes = [
        [(key, value) for value in dict.fromkeys(text.replace(",", " ").split() or [""])]
        for key, text in parse_assignments(vary).items()
    ]
    grid: dict[str, dict[str, list[Run]]] = {model.lower(): {} for model in models}
    for model, choice in product(grid, product(*axes)):
        config, chosen = configure(model, recipe, parse_assignments(assignments) | dict(choice))
        label = ",".join(f"{key}={value}" for key, value in choice) or "default"
        grid[model][label] = [
            Run(output=output / model / label / f"seed{seed}", config=config, recipe=chosen, seed=seed, **options)
            for seed in range(seeds)
        ]
    prepare_process(threads)
    from gluonface.training.experiment import Scoring, run_experiment

    scoring = Scoring(protocol, every, landmarks)
    scoring.check(grid[model][label][0])
    for model, rows in grid.items():
        results = {label: [run_experiment(run, scoring) for run in runs] for label, runs in rows.items()}
        click.echo(comparison_table(model, results) + "\n")
