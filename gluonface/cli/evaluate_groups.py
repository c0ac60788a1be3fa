"""gluonface evaluate groups."""

import json
from pathlib import Path
from typing import Any

import click

from gluonface.cli import evaluate_options, options


@click.command("groups")
@click.argument("root", type=evaluate_options.FOLDER)
@click.argument("csv_path", metavar="CSV", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--min-height", type=click.IntRange(0), default=30, help="Minimum face height, in pixels.")
@options.threshold_option
@evaluate_options.common_options
def command(
    root: Path, csv_path: Path, min_height: int, allow_missing: bool, as_json: bool, jobs: int | None, **settings: Any
) -> None:
    """Recall by group on WIDER FACE validation.

    ROOT contains eval_tools/ and WIDER_val/. CSV has the columns 'file' (the image), 'face' (the zero-based index of
    one of its labelled boxes), and one column per attribute.
    """
    from gluonface.data.face_attributes import read_face_attributes
    from gluonface.evaluation.groups import evaluate_groups
    from gluonface.media.parallel import default_jobs

    attributes = read_face_attributes(csv_path)
    predict, threshold = evaluate_options.open_thresholded_search(**settings)
    jobs = jobs or default_jobs(settings["threads"])
    recalls = evaluate_groups(root, attributes, predict, min_height, allow_missing, jobs)
    if as_json:
        report = {
            attribute: {value: recall._asdict() for value, recall in groups.items()}
            for attribute, groups in recalls.items()
        }
        click.echo(json.dumps({"threshold": threshold, "min_height": min_height, "attributes": report}))
        return
    click.echo(f"Recall at threshold {threshold:g}, for faces at least {min_height} pixels high")
    for attribute, groups in recalls.items():
        click.echo(f"\n{attribute}")
        for value, recall in groups.items():
            click.echo(f"{recall.format_counts()} {value}")
