from pathlib import Path

import cv2
import numpy as np
import pytest


@pytest.fixture
def gray(portrait):
    """The portrait's face and what lies around it, at odd sizes."""
    return np.ascontiguousarray(cv2.cvtColor(portrait, cv2.COLOR_RGB2GRAY)[20:231, 120:333])


@pytest.fixture(scope="session")
def opencv_directory():
    """OpenCV's own cascades."""
    if not hasattr(cv2, "CascadeClassifier"):
        pytest.skip("this OpenCV has no CascadeClassifier to compare with")
    return Path(cv2.data.haarcascades)


@pytest.fixture(scope="session")
def opencv_windows(opencv_directory):
    """A function from a cascade file and a grey image to OpenCV's unmerged boxes, sorted."""

    def windows(path, gray, scale_factor=1.1):
        found = cv2.CascadeClassifier(str(path)).detectMultiScale(gray, scale_factor, 0)
        return sorted([x, y, x + width, y + height] for x, y, width, height in found)

    return windows
