"""Processing every image under a directory, where an unreadable file must not abort the run."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gluonface.core.errors import InputError
from gluonface.media.inputs import find_sources
from gluonface.media.parallel import Result, ordered_map
from gluonface.media.saving import IMAGE_SUFFIXES

ErrorHandler = Callable[[Exception], None]


def list_images(directory: Path, on_error: ErrorHandler) -> list[Path]:
    """Return the image files under `directory`, recursively and sorted. Raise InputError if there are none."""
    paths = [Path(source.path) for source in find_sources([str(directory)], [], on_error)]
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise InputError(f"{directory} contains no image files")
    return images


def process_images(
    function: Callable[[Path], Result],
    paths: Sequence[Path],
    jobs: int,
    on_error: ErrorHandler,
    on_progress: Callable[[int], None],
) -> Iterator[Result]:
    """Yield `function(path)` in the order of `paths`, computed on `jobs` threads.

    An InputError goes to `on_error` and yields nothing. `on_progress` receives the number of processed paths.
    """

    def catch_input_error(path: Path) -> Result | InputError:
        try:
            return function(path)
        except InputError as error:
            return error

    for processed_count, result in enumerate(ordered_map(catch_input_error, paths, jobs), 1):
        if isinstance(result, InputError):
            on_error(result)
        else:
            yield result
        on_progress(processed_count)
