"""RGB bytes as the Gluon networks' input."""

from collections.abc import Sequence

import cv2
import numpy as np

from gluonface.core.zoo import PIXEL_MEAN, PIXEL_STD

TABLES = ((np.arange(256) - np.array(PIXEL_MEAN)[:, None]) / np.array(PIXEL_STD)[:, None]).astype(np.float32)


def normalize_images(images: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 RGB images of one size as a (B, 3, H, W) float32 batch."""
    batch = np.empty((len(images), 3, *images[0].shape[:2]), np.float32)
    for planes, image in zip(batch, images, strict=True):
        for plane, channel, table in zip(planes, cv2.split(image), TABLES, strict=True):
            cv2.LUT(channel, table, plane)
    return batch
