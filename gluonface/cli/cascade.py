"""gluonface cascade."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from gluonface.cascade.settings import Settings
from gluonface.cli.evaluate_options import FOLDER
from gluonface.core.errors import InputError

if TYPE_CHECKING:
    from gluonface.cascade.training import TrainingData

FILE = click.Path(dir_okay=False, path_type=Path)
FRACTION = click.FloatRange(0, 1, min_open=True)
COUNT = click.IntRange(1)


@click.group("cascade")
def command() -> None:
    """Train Viola-Jones cascades, and export them to OpenCV."""


def _make_setting_option(name: str, values: click.ParamType, help_text: str) -> Callable[..., Any]:
    return click.option(f"--{name.replace('_', '-')}", type=values, default=getattr(Settings, name), help=help_text)


@command.command()
@click.option("--faces", type=FOLDER, multiple=True, help="A directory of face crops. May be repeated.")
@click.option("--backgrounds", type=FOLDER, multiple=True, help="A directory of images without faces. May be repeated.")
@click.option("--wider", type=FOLDER, help="The widerface directory, whose training split gives both.")
@click.option("--allow-missing", is_flag=True, help="Use the rest of a partial WIDER FACE download.")
@click.option("--output", type=FILE, required=True, help="The .safetensors file, written after every stage.")
@click.option("--resume", is_flag=True, help="Resume from the stages that the output holds.")
@_make_setting_option("detection_rate", FRACTION, "The minimum fraction of held-out faces that each stage keeps.")
@_make_setting_option("false_positive_rate", FRACTION, "The maximum fraction of negatives that each stage passes.")
@_make_setting_option("target", FRACTION, "Stop when the cascade accepts at most this fraction of background windows.")
@_make_setting_option("max_stages", COUNT, "Stop with this many stages.")
@_make_setting_option("max_stumps", COUNT, "End a stage with this many stumps.")
@_make_setting_option("positives", COUNT, "Jittered faces for each stage.")
@_make_setting_option("negatives", COUNT, "Background windows for each stage.")
@_make_setting_option("feature_share", FRACTION, "The fraction of the features that each round searches.")
@_make_setting_option("round_patches", COUNT, "How many patches, drawn by weight, each round tries them on.")
@_make_setting_option("seed", click.IntRange(0), "Decides every random choice.")
def train(
    faces: tuple[Path, ...],
    backgrounds: tuple[Path, ...],
    wider: Path | None,
    allow_missing: bool,
    output: Path,
    resume: bool,
    **settings: Any,
) -> None:
    """Train a cascade from crops and backgrounds, from WIDER FACE, or from both.

    The first features are drawn into OUTPUT.png, and the mined negatives are kept in OUTPUT.negatives.
    """
    if not wider and not (faces and backgrounds):
        raise click.UsageError("Give --faces and --backgrounds, or --wider.")
    if output.suffix.lower() != ".safetensors":
        raise click.BadParameter("the name must end in .safetensors", param_hint="--output")
    from gluonface.cascade.drawing import draw_features
    from gluonface.cascade.model import load_cascade
    from gluonface.cascade.positives import compute_mean_face
    from gluonface.cascade.training import load_initial_cascade, train_cascade
    from gluonface.evaluation.plots import save_figure

    training_settings, start = Settings(**settings), load_initial_cascade(output, resume)
    data = _read_data(faces, backgrounds, wider, allow_missing)
    try:
        train_cascade(start, data, output, training_settings)
    finally:
        if output.exists() and len(data.crops):
            figure = draw_features(load_cascade(output), compute_mean_face(data.crops))
            save_figure(figure, output.with_name(f"{output.name}.png"))
    click.echo(output)


@command.command()
@click.argument("model")
@click.argument("output", metavar="OUTPUT.xml", type=FILE)
def export(model: str, output: Path) -> None:
    """Write MODEL (viola_jones, or a trained file) as XML for cv2.CascadeClassifier."""
    if output.suffix.lower() != ".xml":
        raise click.BadParameter("the name must end in .xml", param_hint="OUTPUT.xml")
    if output.exists():
        raise InputError(f"{output} exists: remove it, or choose another name")
    from gluonface.cascade.finder import open_cascade
    from gluonface.cascade.opencv_xml import write_opencv_xml

    write_opencv_xml(open_cascade(model), output)
    click.echo(output)


def _read_data(
    faces: Sequence[Path], backgrounds: Sequence[Path], wider: Path | None, allow_missing: bool
) -> "TrainingData":
    import numpy as np

    from gluonface.cascade.negatives import make_background_sample
    from gluonface.cascade.positives import load_crop_files, load_wider_crops
    from gluonface.cascade.training import TrainingData
    from gluonface.data.wider import read_wider

    scenes = [make_background_sample(path) for path in _list_images(backgrounds)]
    labelled = read_wider(wider, "train", allow_missing) if wider else []
    crops = load_crop_files(_list_images(faces)) + (load_wider_crops(wider, labelled) if wider else [])
    sources = [directory.resolve().name for directory in (*faces, *backgrounds, wider) if directory]
    return TrainingData(np.array(crops), scenes + labelled, sources)


def _list_images(directories: Sequence[Path]) -> list[Path]:
    from gluonface.media.inputs import find_sources
    from gluonface.media.saving import IMAGE_SUFFIXES

    def raise_error(error: Exception) -> NoReturn:
        raise error

    paths = (
        Path(source.path) for directory in directories for source in find_sources([str(directory)], [], raise_error)
    )
    return [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
