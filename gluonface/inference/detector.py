"""The detector that users call."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.faces import Faces
from gluonface.core.images import ImageSource, is_encoded_image, load_pixels
from gluonface.core.model_file import DEFAULT_MODEL
from gluonface.inference.finders import open_finder
from gluonface.inference.search import search, search_rotations


class FaceDetector:
    """Finds faces of any size, with five landmarks each. Threads may share one, and processes may be sent one.

    Args:
        model: A zoo name, "viola_jones", a model or cascade file, or a folder written by `gluonface compile`.
        backend: "tvm", or "mxnet" with the train extra.
        threshold: The score that a face needs, from 0 to 1. None takes the model's own.
        threads: How many threads work on one image.
        gate: Whether the network skips the places where its gate sees no face.
        rotations: Whether to search the three other right-angle rotations too, at four times the cost.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        backend: str = "tvm",
        threshold: float | None = None,
        threads: int = 1,
        gate: bool = True,
        rotations: bool = False,
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"the threshold must lie between 0 and 1, not {threshold}")
        self._finder_settings = model, backend, threads, gate
        self.finder = open_finder(model, backend, threads, gate)
        self.threshold = self.finder.default_threshold if threshold is None else threshold
        self.rotations = rotations

    def detect(self, image: ImageSource, channel_order: str = "rgb") -> Faces:
        """The faces of an image file (path, bytes, file object), a Pillow image, or an (H, W) or (H, W, 1 to 4) array.

        `channel_order` describes an array: "rgb", or "bgr" for one from OpenCV. Raises InputError for a bad image.
        """
        pixels = load_pixels(image, channel_order)
        return (search_rotations if self.rotations else search)(self.finder, pixels, self.threshold)

    def detect_batch(self, images: Iterable[ImageSource], channel_order: str = "rgb") -> list[Faces]:
        """One `Faces` for each image, in the order given. The images may differ in size and kind."""
        if is_encoded_image(images) or (isinstance(images, np.ndarray) and images.ndim < 4):
            raise InputError("detect_batch takes a list of images or an (N, H, W, C) array: use detect for one image")
        return [self.detect(image, channel_order) for image in images]

    def __reduce__(self) -> tuple[Any, ...]:
        """Loaded kernels cannot travel to another process, so it opens the model anew."""
        model, backend, threads, gate = self._finder_settings
        return type(self), (model, backend, self.threshold, threads, gate, self.rotations)
