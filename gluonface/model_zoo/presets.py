"""Images as the networks take them, in the manner of `gluoncv.data.transforms.presets`."""

import os
from collections.abc import Sequence
from typing import Any

import mxnet as mx

from gluonface.core.images import read_image
from gluonface.core.pixels import resize
from gluonface.data.normalize import normalize_images

FileName = str | os.PathLike[str]


def load_test(
    filenames: FileName | Sequence[FileName], short: int | None = None, max_size: int = 1024
) -> tuple[Any, Any]:
    """The (1, 3, H, W) input and the upright (H, W, 3) RGB image that its boxes refer to; for several files, two lists.

    With `short`, the short side is scaled to it, unless the long one would then exceed `max_size`.
    """
    names = [filenames] if isinstance(filenames, str | os.PathLike) else filenames
    images = [read_image(name) for name in names]
    if short:
        images = [resize(image, min(short / min(image.shape[:2]), max_size / max(image.shape[:2]))) for image in images]
    inputs = [mx.nd.array(normalize_images([image])) for image in images]
    return (inputs[0], images[0]) if len(images) == 1 else (inputs, images)
