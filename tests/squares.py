"""A stand-in for a trained detector, whose answers are known exactly: a face is a red box with a magenta top."""

import cv2
import numpy as np

from gluonface.core.faces import Faces

POINTS = np.array([[0.3, 0.4], [0.7, 0.4], [0.5, 0.6], [0.35, 0.8], [0.65, 0.8]], np.float32)
BACKGROUND = (20, 140, 60)


def scene(width, height, *boxes):
    image = np.empty((height, width, 3), np.uint8)
    image[:] = np.tile(np.uint8(BACKGROUND), (width, 1))
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 255, 0, 0
        image[top : top + (bottom - top) // 4, left:right] = 255, 0, 255
    return image


def face_pixels(image):
    return cv2.inRange(image, (200, 0, 0), (255, 50, 255))


def faces_at(boxes, scores=None):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    scores = np.full(len(boxes), 0.9, np.float32) if scores is None else np.array(scores, np.float32)
    return Faces(boxes, scores, boxes[:, None, :2] + POINTS * (boxes[:, None, 2:] - boxes[:, None, :2]))


def random_boxes(random, count, extent=600):
    centres = random.uniform(-extent / 2, extent / 2, (count, 2))
    halves = np.exp(random.normal(2.2, 0.8, (count, 1)) + random.normal(0, 0.2, (count, 2)))
    return np.hstack([centres - halves, centres + halves]).astype(np.float32)


class SquareFinder:
    """Like the network, it sees only upright faces of 8 to 480 pixels. `shapes` lists the images it was given."""

    default_threshold = 0.5

    def __init__(self, score=0.9):
        self.score = score
        self.shapes = []

    def find(self, image, threshold):
        assert image.dtype == np.uint8 and image.shape[2] == 3 and image.flags.c_contiguous
        self.shapes.append(image.shape[:2])
        outlines, _ = cv2.findContours(face_pixels(image), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = [
            (x, y, x + w, y + h)
            for x, y, w, h in map(cv2.boundingRect, outlines)
            if min(w, h) >= 8 and max(w, h) <= 480 and image[y + h // 8, x : x + w, 2].mean() > 160
        ]
        return faces_at(sorted(boxes), [self.score] * len(boxes)) if self.score >= threshold else Faces.empty()
