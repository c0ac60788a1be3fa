"""gluonface evaluate."""

import click

from gluonface.cli import (
    evaluate_cmu,
    evaluate_coco,
    evaluate_false_faces,
    evaluate_groups,
    evaluate_landmarks,
    evaluate_wider,
)


@click.group(
    "evaluate",
    commands=[
        evaluate_wider.command,
        evaluate_landmarks.command,
        evaluate_coco.command,
        evaluate_cmu.command,
        evaluate_false_faces.command,
        evaluate_groups.command,
    ],
)
def command() -> None:
    """Measure a detector's accuracy on a labelled data set."""
