"""The figures of docs/cascade.md that need OpenCV 4's own scanner, and the time of a boosting round. One thread.

Usage: python tools/measure_cascade.py DATA_ROOT
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from gluonface.cascade.boosting import compute_boosting_weights, select_best_stump
from gluonface.cascade.features import compute_integral_table
from gluonface.cascade.finder import open_cascade
from gluonface.cascade.model import Cascade
from gluonface.cascade.negatives import make_background_sample, mine_negatives
from gluonface.cascade.positives import augment_crops, load_crop_files, read_gray
from gluonface.cascade.scanner import SCALE_FACTOR, Scanner
from gluonface.core.faces import Faces
from gluonface.data.cmu import read_cmu
from gluonface.evaluation.cmu import REPORTED_FALSE_POSITIVES, evaluate_cmu

OPENCV_CASCADE = f"{cv2.data.haarcascades}haarcascade_frontalface_default.xml"  # type: ignore[attr-defined]
FRAMES, ROUNDS, ROUND_PATCHES = 30, 3, 10_000


def best_seconds(*functions: Callable[[], object]) -> np.ndarray:
    """Each function's least processor time, when they take turns."""
    seconds = np.zeros((ROUNDS, len(functions)))
    for turn, index in np.ndindex(seconds.shape):
        start = time.process_time()
        functions[index]()
        seconds[turn, index] = time.process_time() - start
    return seconds.min(0)


def time_scanners(paths: list[Path]) -> None:
    theirs = partial(cv2.CascadeClassifier(OPENCV_CASCADE).detectMultiScale, scaleFactor=SCALE_FACTOR, minNeighbors=0)
    ours, shipped = Scanner(open_cascade(OPENCV_CASCADE)).scan, Scanner(open_cascade("viola_jones")).scan
    frames = [cv2.resize(read_gray(path), (640, 480), interpolation=cv2.INTER_AREA) for path in paths]
    same = sum(
        sorted(ours(frame).boxes.tolist()) == sorted([x, y, x + w, y + h] for x, y, w, h in theirs(frame))
        for frame in frames
    )
    ms = 1000 * np.array(
        [best_seconds(*(partial(scan, frame) for scan in (theirs, ours, shipped))) for frame in frames]
    )
    ratios = ms[:, 0] / ms[:, 1]
    print("Median ms per VGA frame: OpenCV {:.0f}, ours {:.0f}, ours with viola_jones {:.0f}".format(*np.median(ms, 0)))
    print(
        f"Speed-up: median {np.median(ratios):.1f}, least {ratios.min():.1f}; same windows on {same} of {len(frames)}"
    )


def time_boosting_round(root: Path) -> None:
    rng, half = np.random.default_rng(0), ROUND_PATCHES // 2
    faces = augment_crops(np.array(load_crop_files(sorted(root.glob("caltech_crops/*.jpg"))[:half])), half, rng)
    scenes = [make_background_sample(path) for path in sorted(root.glob("backgrounds/scenes/*.jpg"))]
    table = compute_integral_table(
        np.concatenate([faces, mine_negatives(Cascade.create_empty(24), scenes, half, 0, rng).patches])
    )
    weights = compute_boosting_weights(np.zeros(table.shape[1]), half)
    (seconds,) = best_seconds(partial(select_best_stump, table, half, weights, 1, ROUND_PATCHES, rng))
    print(f"One round over all features and {table.shape[1]:,} patches: {seconds:.2f} s")
    print(f"Peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:.0f} MB (on Linux)")


def evaluate_opencv(folder: Path) -> None:
    """OpenCV alone, with its own grouping. A face's score is its number of windows, which `minNeighbors` cuts."""
    classifier = cv2.CascadeClassifier(OPENCV_CASCADE)

    def predict(image: np.ndarray) -> Faces:
        found, counts = classifier.detectMultiScale2(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), SCALE_FACTOR, 1)
        boxes, scores = np.array(found, np.float32).reshape(-1, 4), np.array(counts, np.float32).ravel()
        boxes[:, 2:] += boxes[:, :2]
        return Faces(boxes, scores, np.full((len(boxes), 5, 2), np.nan)).select(np.argsort(-scores, kind="stable"))

    curve = evaluate_cmu(read_cmu(folder), predict)
    print(
        "OpenCV alone on MIT+CMU:", *(f"{curve.rate_at(count):.1f} at {count} " for count in REPORTED_FALSE_POSITIVES)
    )


def main(root: Path) -> None:
    cv2.setNumThreads(1)
    time_boosting_round(root)
    photos = sorted(root.glob("widerface/WIDER_val/images/*/*.jpg"))
    time_scanners(photos[:: max(len(photos) // FRAMES, 1)][:FRAMES])
    evaluate_opencv(root / "cmu_mit")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
