"""Changes of light and image quality, which move no label."""

import cv2
import numpy as np

LUMA = np.array([0.299, 0.587, 0.114])


def distort_image(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A (H, W, 3) uint8 RGB image with random colour, and sometimes grey, tinted, dim, blurred or compressed."""
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.6, 1.35)
    gains = rng.uniform(0.65, 1.25) * rng.uniform(0.9, 1.1, 3 if saturation else 1)
    if rng.random() < 0.06:  # stage lights
        gains = gains * rng.permutation([1.1, rng.uniform(0.4, 1), rng.uniform(0.25, 0.7)])
    if rng.random() < 0.05:
        gains *= rng.uniform(0.35, 0.7)
    mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) * LUMA)
    image = cv2.transform(image, np.column_stack([mixing, np.full(3, rng.uniform(-12, 24))]))
    if rng.random() < 0.25:
        curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.4, 0.5))
        image = cv2.LUT(image, curve.round().astype(np.uint8))
    if rng.random() < 0.08:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.3))
    if rng.random() < 0.08:
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))])
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image
