"""Integral images, and where a rectangle's sum is read from them."""

import cv2
import numpy as np

SUMS, SQUARES, TILTED = range(3)
"""The order of `compute_integral_images`."""


def compute_integral_images(gray: np.ndarray, tilted: bool = False) -> tuple[np.ndarray, ...]:
    """The (H + 1, W + 1) int32 integrals of an (H, W) uint8 image, of its squares and, if asked for, at 45°.

    Entry (y, x) sums the pixels above row y and left of column x. Large sums wrap around, which cancels in any
    rectangle whose own sum fits 32 bits.
    """
    integrate = cv2.integral3 if tilted else cv2.integral2
    return integrate(gray, sdepth=cv2.CV_32S, sqdepth=cv2.CV_32S)


def compute_corners(rectangles: np.ndarray, tilted: np.ndarray | bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The (..., 4) columns and rows of the corners of (..., 4) rectangles, given as x, y, width, height.

    A rectangle's sum is the first and last corners' entries of the integral image, less the other two.
    A tilted rectangle's top corner is (x, y): its width extends down to the right, and its height down to the left.
    """
    x, y, width, height = np.moveaxis(rectangles.astype(np.int64), -1, 0)
    width_drop, height_shift = width * tilted, height * tilted
    columns = np.stack([x, x + width, x - height_shift, x + width - height_shift], -1)
    rows = np.stack([y, y + width_drop, y + height, y + width_drop + height], -1)
    return columns, rows
