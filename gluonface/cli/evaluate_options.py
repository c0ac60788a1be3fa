"""What the commands that measure have in common."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from gluonface.cli import options
from gluonface.core.faces import Faces
from gluonface.inference.finders import open_finder
from gluonface.inference.interfaces import Finder
from gluonface.inference.protocols import EVALUATION_THRESHOLD
from gluonface.inference.search import search

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _check_plot(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(f"the name must end in one of {', '.join(PLOT_SUFFIXES)}")
    return path


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_check_plot,
    help="Draw the curves into this PNG, SVG or PDF file.",
)


def add_detector_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `jobs` and the parameters of `open_evaluated`."""
    detector = options.model_option, options.backend_option, options.gate_option, options.threads_option
    for option in reversed([*detector, options.jobs_option]):
        command = option(command)
    return command


def common_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `allow_missing`, `as_json`, `jobs`, and the parameters of `open_evaluated`."""
    allow_missing = click.option("--allow-missing", is_flag=True, help="Use the rest of a partial download.")
    return add_detector_options(allow_missing(json_option(command)))


def open_evaluated(model: str, backend: str = "tvm", threads: int = 1, gate: bool = True) -> Finder:
    """The Finder for one of our models, or for a YuNet ONNX file."""
    from gluonface.evaluation.yunet import YuNetFinder, is_yunet

    return YuNetFinder(model, threads) if is_yunet(model) else open_finder(model, backend, threads, gate)


def open_thresholded_search(threshold: float | None, **settings: Any) -> tuple[Callable[..., Faces], float]:
    """Return the search of `FaceDetector.detect` for RGB arrays, and its threshold: the model's default for None."""
    finder = open_evaluated(**settings)
    threshold = finder.default_threshold if threshold is None else threshold
    return partial(search, finder, threshold=threshold), threshold


def open_search(**settings: Any) -> Callable[..., Faces]:
    """A function that searches an RGB array at every size, as `gluonface detect` does, but keeps low scores too."""
    return open_thresholded_search(EVALUATION_THRESHOLD, **settings)[0]
