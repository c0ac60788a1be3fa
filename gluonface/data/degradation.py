"""Severe losses of image quality, which move no label: sensor noise, low light, screen stripes and motion blur."""

import math

import cv2
import numpy as np

FULL_STRENGTH_FACE_SIZE = 48
"""Below this size in pixels, the strength falls in proportion, so that the face stays visible."""
MAX_NOISE_SIGMA = 32
MAX_STRIPE_AMPLITUDE = 0.28
MAX_BLUR_LENGTH = 0.15
"""As a fraction of the face size."""


def degrade_image(image: np.ndarray, face_size: float, rng: np.random.Generator) -> np.ndarray:
    """A (H, W, 3) uint8 image with one random degradation, at a strength that suits faces of `face_size` pixels."""
    strength = min(face_size / FULL_STRENGTH_FACE_SIZE, 1) * rng.uniform(0.2, 1)
    choice = rng.random()
    if choice < 0.45:
        return _add_noise(image, MAX_NOISE_SIGMA * strength, rng)
    if choice < 0.65:
        darkened = cv2.convertScaleAbs(image, alpha=1 - 0.8 * strength)
        return _add_noise(darkened, rng.uniform(0, 6) * strength, rng)
    if choice < 0.85:
        return _add_stripes(image, MAX_STRIPE_AMPLITUDE * strength, rng)
    return _blur_along_line(image, min(MAX_BLUR_LENGTH * face_size * rng.uniform(0.3, 1), 15), rng)


def _add_noise(image: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Gaussian noise, either on each channel or on the luminance."""
    shape = (*image.shape[:2], 3 if rng.random() < 0.5 else 1)
    return _saturate(image + rng.standard_normal(shape, np.float32) * np.float32(sigma))


def _add_stripes(image: np.ndarray, amplitude: float, rng: np.random.Generator) -> np.ndarray:
    """Multiply by 1 + amplitude × a sine wave with a period of 2 to 16 pixels, along an axis half of the time."""
    angle = rng.uniform(0, math.pi) if rng.random() < 0.5 else rng.integers(2) * math.pi / 2
    frequency = 2 * math.pi / 2 ** rng.uniform(1, 4)
    rows, columns = (np.arange(side, dtype=np.float32) for side in image.shape[:2])
    phases = rows[:, None] * np.float32(frequency * math.sin(angle)) + columns * np.float32(frequency * math.cos(angle))
    return _saturate(image * (1 + np.float32(amplitude) * np.sin(phases + np.float32(rng.uniform(0, 6))))[..., None])


def _blur_along_line(image: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    radius, angle = max(round(length / 2), 1), rng.uniform(0, math.pi)
    x, y = round(radius * math.cos(angle)), round(radius * math.sin(angle))
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    cv2.line(kernel, (radius - x, radius - y), (radius + x, radius + y), (1,))
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def _saturate(values: np.ndarray) -> np.ndarray:
    """Round float32 `values`, which are overwritten, to uint8."""
    return cv2.convertScaleAbs(np.maximum(values, 0, out=values))
