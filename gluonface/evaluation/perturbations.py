"""Image perturbations for robustness measurements. They are independent of the training augmentation on purpose."""

import cv2
import numpy as np

STRIPE_PERIOD_RANGE = (3, 12)
"""In pixels."""


def add_grain(image: np.ndarray, random: np.random.Generator, sigma: float = 25) -> np.ndarray:
    """Add Gaussian noise of standard deviation `sigma` to an (H, W, 3) uint8 image, equal in a pixel's channels."""
    return _round_to_uint8(image + sigma * random.standard_normal((*image.shape[:2], 1), np.float32))


def add_stripes(image: np.ndarray, random: np.random.Generator, amplitude: float = 0.2) -> np.ndarray:
    """Multiply an (H, W, 3) uint8 image by 1 + `amplitude` × a sinusoid of random period, direction and phase."""
    period = random.uniform(*STRIPE_PERIOD_RANGE)
    direction, phase = random.uniform(0, 2 * np.pi, 2)
    rows, columns = np.indices(image.shape[:2], np.float32, sparse=True)
    distance = columns * np.cos(direction) + rows * np.sin(direction)
    return _round_to_uint8(image * (1 + amplitude * np.sin(2 * np.pi * distance / period + phase))[..., None])


def set_roll(image: np.ndarray, landmarks: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """Rotate an image about the centroid of (5, 2) `landmarks` until the eye line is `degrees` clockwise of horizontal.

    Return the image, at the same size and padded with black, and the rotated landmarks.
    """
    delta_x, delta_y = landmarks[1] - landmarks[0]
    current_degrees = float(np.degrees(np.arctan2(delta_y, delta_x)))
    matrix = cv2.getRotationMatrix2D(landmarks.mean(0).tolist(), current_degrees - degrees, 1)
    return cv2.warpAffine(image, matrix, (image.shape[1], image.shape[0])), cv2.transform(landmarks[None], matrix)[0]


def _round_to_uint8(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)
