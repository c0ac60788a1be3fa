"""The fixed ways of running a detector for evaluation. Everyday detection follows `gluonface.inference.search`."""

import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.faces import Faces
from gluonface.inference.fusion import detect_at_scale, detect_augmented
from gluonface.inference.interfaces import Finder

PROTOCOLS = ("original", "vga", "paper")
EVALUATION_THRESHOLD = 0.02
VGA_SIDE = 640
PAPER_SCALES = (0.5, 0.7, 1.0, 1.4, 2.0)
"""The paper names no scales. These were chosen on WIDER FACE training images."""
PAPER_MIN_HEIGHT = 5


def run_protocol(finder: Finder, image: np.ndarray, protocol: str) -> Faces:
    """The faces of an (H, W, 3) uint8 RGB image. Each pass keeps scores down to 0.02.

    `original` is one pass at the image's size, and `vga` one pass downscaled to fit 640×640. `paper` fuses the passes
    at `PAPER_SCALES`, with and without a flip, by mean score, and removes boxes under 5 pixels high.
    """
    if protocol not in PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}")

    def detect_faces(pixels: np.ndarray) -> Faces:
        return finder.find(pixels, EVALUATION_THRESHOLD)

    if protocol == "paper":
        faces = detect_augmented(detect_faces, image, PAPER_SCALES)
        return faces.select(faces.boxes[:, 3] - faces.boxes[:, 1] >= PAPER_MIN_HEIGHT)
    return detect_at_scale(detect_faces, image, min(VGA_SIDE / max(image.shape[:2]), 1) if protocol == "vga" else 1)
