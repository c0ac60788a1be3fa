"""Cutting a training crop out of a labelled image."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gluonface.core.boxes import MIRRORED_LANDMARKS, area, clip
from gluonface.core.pixels import resize
from gluonface.core.zoo import PIXEL_MEAN
from gluonface.data.sample import Sample

MIN_VISIBLE_FRACTION = 0.45


@dataclass(frozen=True)
class View:
    """The point x, y of an image lands in the middle of the crop, scaled, rolled by `angle` radians and mirrored.

    `stretch` widens the image and shortens it, each by that factor, before the roll.
    """

    x: float
    y: float
    scale: float
    angle: float = 0.0
    mirrored: bool = False
    stretch: float = 1.0

    def matrix(self, width: int, height: int) -> np.ndarray:
        """The (2, 3) map from image to crop coordinates."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        axes = -self.stretch if self.mirrored else self.stretch, 1 / self.stretch
        linear = self.scale * np.array([[cos, -sin], [sin, cos]]) * axes
        return np.column_stack([linear, np.array([width, height]) / 2 - linear @ (self.x, self.y)])


@dataclass(frozen=True, eq=False)
class Crop:
    """One training image.

    Attributes:
        image: (H, W, 3) uint8 RGB.
        boxes: (N, 4) the visible part of each face.
        landmarks: (N, 5, 2), NaN where unlabelled.
        cut: (N,) bool, faces with too little left in the crop to be asked for.
        regions: (R, 4) boxes that the labels call neither face nor background.
    """

    image: np.ndarray
    boxes: np.ndarray
    landmarks: np.ndarray
    cut: np.ndarray
    regions: np.ndarray


def take_crop(image: np.ndarray, sample: Sample, view: View, width: int, height: int) -> Crop:
    """The view's pixels, mean grey outside the image, with the labels moved to match."""
    matrix = view.matrix(width, height)
    boxes = _transform_boxes(sample.boxes, matrix)
    visible = clip(boxes, width, height)
    kept = (sample.boxes[:, 2:] > sample.boxes[:, :2]).all(1) & (area(visible) >= 1)
    faces = kept & ~sample.ignored
    landmarks = (sample.landmarks[faces] @ matrix[:, :2].T + matrix[:, 2]).astype(np.float32)
    return Crop(
        _warp_image(image, matrix, view.scale, width, height),
        visible[faces],
        landmarks[:, MIRRORED_LANDMARKS] if view.mirrored else landmarks,
        area(visible[faces]) < MIN_VISIBLE_FRACTION * area(boxes[faces]),
        visible[kept & sample.ignored],
    )


def join_crops(tiles: list[tuple[int, int, Crop]], size: int) -> Crop:
    """One square mosaic of crops, each given with the x and y of its corner."""
    image = np.empty((size, size, 3), np.uint8)
    for x, y, crop in tiles:
        image[y : y + crop.image.shape[0], x : x + crop.image.shape[1]] = crop.image
    return Crop(
        image,
        np.concatenate([crop.boxes + np.array([x, y, x, y], np.float32) for x, y, crop in tiles]),
        np.concatenate([crop.landmarks + np.array([x, y], np.float32) for x, y, crop in tiles]),
        np.concatenate([crop.cut for _, _, crop in tiles]),
        np.concatenate([crop.regions + np.array([x, y, x, y], np.float32) for x, y, crop in tiles]),
    )


def _transform_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The box around each face's moved ellipse. The box around its corners would grow with every roll."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ matrix[:, :2].T ** 2)
    return np.concatenate([centres - halves, centres + halves], 1).astype(np.float32)


def _warp_image(image: np.ndarray, matrix: np.ndarray, scale: float, width: int, height: int) -> np.ndarray:
    linear, shift = matrix[:, :2], matrix[:, 2]
    if scale < 0.5:  # bilinear sampling would alias, so first shrink the part in view by averaging
        inverse = cv2.invertAffineTransform(matrix)
        corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ inverse.T
        factor = round(1 / scale - 0.3)
        start = np.maximum(corners.min(0) - factor, 0).astype(int)
        end = np.minimum(corners.max(0) + 2 * factor, image.shape[1::-1]).astype(int)
        end -= (end - start) % factor  # a whole ratio takes OpenCV's fast path
        if (end > start).all():
            image = resize(image[start[1] : end[1], start[0] : end[0]], 1 / factor)
            linear, shift = linear * factor, shift + linear @ start
    by_index = np.column_stack([linear, shift + linear @ (0.5, 0.5) - 0.5])  # OpenCV counts from pixel centres
    return cv2.warpAffine(image, by_index, (width, height), borderValue=PIXEL_MEAN)
