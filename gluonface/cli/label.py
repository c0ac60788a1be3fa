"""gluonface label."""

import gzip
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from gluonface.cli import evaluate_options, options
from gluonface.core.errors import InputError

DEFAULT_TEACHER = "pyramidkey_mnetv2_100"


def _validate_output(context: click.Context, parameter: click.Parameter, path: Path) -> Path:
    from gluonface.data.json_lines import SUFFIXES

    if not path.name.lower().endswith(SUFFIXES):
        raise click.BadParameter(f"{path} must end in {' or '.join(SUFFIXES)}")
    if os.path.lexists(path):
        raise click.BadParameter(f"{path} already exists: delete it or choose another name")
    return path


@click.command("label")
@click.argument("directory", type=evaluate_options.FOLDER)
@click.option(
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_validate_output,
    help="A new .jsonl or .jsonl.gz file. Image paths are written relative to its directory.",
)
@click.option("--model", default=DEFAULT_TEACHER, help="The teacher: any model that 'gluonface detect' takes.")
@click.option("--source", show_default="DIRECTORY's name", help="The value of each line's 'source' key.")
@click.option("--no-faces", is_flag=True, help="The images contain no faces: label detections as hard negatives.")
@click.option("--face-threshold", type=options.Number(0, 1), default=0.6, help="Minimum mean score of a face.")
@click.option("--ignore-threshold", type=options.Number(0, 1), default=0.2, help="Minimum mean score of any box.")
@click.option(
    "--scale",
    "scales",
    type=options.Number(0, 4, min_open=True),
    multiple=True,
    default=(0.7, 1.0, 1.4),
    help="A resize factor, run with and without a flip. Repeatable.",
)
@options.backend_option
@options.gate_option
@options.threads_option
@options.jobs_option
def command(
    directory: Path,
    output: Path,
    source: str | None,
    no_faces: bool,
    face_threshold: float,
    ignore_threshold: float,
    scales: tuple[float, ...],
    jobs: int | None,
    **settings: Any,
) -> None:
    """Model-label a directory of images for training.

    Writes one line of JSON per image. An unreadable image is reported on stderr and omitted, and the exit status is 1.
    """
    from gluonface.cli.progress import Progress
    from gluonface.core.files import atomic_path
    from gluonface.core.images import read_image
    from gluonface.inference.finders import open_finder
    from gluonface.media.image_directories import list_images, process_images
    from gluonface.media.labelling import Labeller
    from gluonface.media.parallel import default_jobs

    if ignore_threshold > face_threshold and not no_faces:
        raise click.UsageError(f"--ignore-threshold {ignore_threshold} exceeds --face-threshold {face_threshold}")
    labeller = Labeller(open_finder(**settings), scales, face_threshold, ignore_threshold, no_faces)
    # Both directories are resolved because ".." follows the physical parent of a symbolic link.
    relative_directory = Path(os.path.relpath(directory.resolve(), output.parent.resolve()))
    provenance = {"source": source or directory.resolve().name, "labelled_by": Path(settings["model"]).absolute().name}

    def create_record(path: Path) -> dict[str, Any]:
        relative_path = relative_directory / path.relative_to(directory)
        return {"path": relative_path.as_posix(), **provenance, **labeller.label_image(read_image(path))}

    with Progress() as progress, atomic_path(output) as temporary_path:
        temporary_path.touch()  # an unwritable directory fails before the first image
        paths = list_images(directory, progress.fail)
        progress.expect(len(paths))
        jobs = jobs or default_jobs(settings["threads"])
        records = list(process_images(create_record, paths, jobs, progress.fail, progress.advance))
        if not records:
            raise InputError(f"no image in {directory} is readable, so {output} was not written")
        content = "".join(f"{json.dumps(record, separators=(',', ':'))}\n" for record in records).encode()
        temporary_path.write_bytes(gzip.compress(content, mtime=0) if output.suffix.lower() == ".gz" else content)
        _print_summary(records, face_threshold)


def _print_summary(records: Sequence[dict[str, Any]], face_threshold: float) -> None:
    """Print the box counts on stderr, and warn about hard negatives that may be real faces."""
    boxes = [(record["path"], box) for record in records for box in record["boxes"]]
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(box["kind"] for _, box in boxes).items())
    click.echo(f"Model-labelled {len(records):,} image(s): {counts or 'no boxes'}", err=True)
    negatives = [(box["score"], path) for path, box in boxes if box["kind"] == "hard_negative"]
    if confident := [(score, path) for score, path in negatives if score >= face_threshold]:
        click.echo(
            f"Warning: {len(confident):,} hard negative(s) have score >= {face_threshold:g} and may be real faces; "
            f"the highest score is in {max(confident)[1]}",
            err=True,
        )
