"""gluonface evaluate false-faces."""

import json
from pathlib import Path
from typing import Any

import click

from gluonface.cli import evaluate_options, options
from gluonface.core.errors import InputError


@click.command("false-faces")
@click.argument("directories", metavar="DIRECTORY...", nargs=-1, required=True, type=evaluate_options.FOLDER)
@click.option("--held-out", is_flag=True, help="Use only the tenth of the images that training excludes.")
@click.option("--top", "top_count", type=click.IntRange(0), default=10, help="Number of highest-scoring files to list.")
@options.threshold_option
@evaluate_options.add_detector_options
@evaluate_options.json_option
def command(
    directories: tuple[Path, ...], held_out: bool, top_count: int, as_json: bool, jobs: int | None, **settings: Any
) -> None:
    """Fraction of images with a detection, in directories that contain no faces.

    An unreadable image is reported on stderr and not counted, and the exit status is 1.
    """
    from gluonface.cli.progress import Progress
    from gluonface.core.images import read_image
    from gluonface.data.holdout import is_held_out
    from gluonface.evaluation.false_faces import format_false_faces, summarize_false_faces
    from gluonface.media.image_directories import list_images, process_images
    from gluonface.media.parallel import default_jobs

    with Progress() as progress:
        images_by_directory = {
            directory: [path for path in list_images(directory, progress.fail) if not held_out or is_held_out(path)]
            for directory in directories
        }
        paths = list(dict.fromkeys(path for images in images_by_directory.values() for path in images))
        if not paths:
            raise InputError(f"--held-out selects no image in {', '.join(map(str, directories))}")
        predict, threshold = evaluate_options.open_thresholded_search(**settings)
        progress.expect(len(paths))
        jobs = jobs or default_jobs(settings["threads"])
        detections = dict(
            process_images(lambda path: (path, predict(read_image(path))), paths, jobs, progress.fail, progress.advance)
        )
        report = summarize_false_faces(detections, images_by_directory, top_count)
        text = f"Images with a detection at threshold {threshold:g}:\n{format_false_faces(report)}"
        click.echo(json.dumps({"threshold": threshold, **report}) if as_json else text)
