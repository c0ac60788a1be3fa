"""Plots WIDER FACE AP against time per image, for the shipped models and their peers at several image sizes.

Usage: python tools/accuracy_against_latency.py WIDER_ROOT PEERS_FOLDER PLOT

The folder holds yunet_n_dynamic.onnx and Ultra-Light's version-RFB-320.onnx. The images are every tenth validation
image. The detectors take turns on each, on one thread, and are timed on every fourth.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from matplotlib.figure import Figure
from tqdm import tqdm

from gluonface.core.faces import Faces
from gluonface.core.images import read_image
from gluonface.core.model_file import shipped_models
from gluonface.core.overlaps import suppress
from gluonface.core.pixels import resize
from gluonface.data.wider import get_image_directory
from gluonface.data.wider_truth import SUBSETS, read_truth
from gluonface.evaluation.average_precision import Matches, match, precision_recall
from gluonface.evaluation.plots import save_figure
from gluonface.evaluation.yunet import YuNetFinder
from gluonface.inference.finders import open_finder
from gluonface.inference.interfaces import Finder
from gluonface.inference.protocols import EVALUATION_THRESHOLD

EVERY, TIMED_EVERY = 10, 4
WIDTHS = (320, 480, 640, 1024)
"""The last is that of the files."""
Results = dict[str, dict[int, tuple[float, list[float]]]]
"""By detector and width, the median milliseconds and each subset's AP."""


class UltraLight:
    """Linzaer's RFB-320, whose export takes only 320×240 pixels and decodes its own boxes."""

    default_threshold, suppression_iou = 0.7, 0.3

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def find(self, image: np.ndarray, threshold: float) -> Faces:
        planes = cv2.dnn.blobFromImage(image, 1 / 128, (320, 240), (127, 127, 127))
        (scores,), (boxes,) = self._session.run(["scores", "boxes"], {"input": planes})
        kept = scores[:, 1] >= threshold
        boxes = boxes[kept] * np.array(image.shape[1::-1] * 2, np.float32)
        landmarks = np.full((len(boxes), 5, 2), np.nan, np.float32)
        return suppress(Faces(boxes, scores[kept, 1], landmarks), self.suppression_iou)


def measure(root: Path, detectors: dict[str, tuple[Finder, tuple[int, ...]]]) -> Results:
    """AP takes every face down to the evaluation's threshold. The time is that of a pass at the default one."""
    matches: dict[tuple[str, int], list[Matches]] = defaultdict(list)
    seconds = defaultdict(list)
    for number, truth in enumerate(tqdm(read_truth(root)[::EVERY], disable=None)):
        image = read_image(get_image_directory(root, "val") / f"{truth.name}.jpg")
        for name, (finder, widths) in detectors.items():
            for width in widths:
                scale = width / image.shape[1]
                scaled = np.ascontiguousarray(resize(image, scale))
                faces = finder.find(scaled, EVALUATION_THRESHOLD).moved((1 / scale, 1 / scale))
                matches[name, width].append(match(faces, truth.boxes, truth.counted))
                if number % TIMED_EVERY == 0:
                    start = time.thread_time()
                    finder.find(scaled, finder.default_threshold)
                    seconds[name, width].append(time.thread_time() - start)
    results: Results = defaultdict(dict)
    for (name, width), found in matches.items():
        scores = [curve.average_precision for curve in precision_recall(found)]
        results[name][width] = 1000 * float(np.median(seconds[name, width])), scores
    return results


def draw(results: Results) -> Figure:
    figure = Figure(figsize=(13, 4.6), layout="constrained")
    figure.suptitle("A tenth of WIDER FACE validation. Each point is labelled with the images' width")
    for number, (axes, subset) in enumerate(zip(figure.subplots(1, len(SUBSETS)), SUBSETS, strict=True)):
        for name, runs in results.items():
            points = [(milliseconds, scores[number]) for milliseconds, scores in runs.values()]
            axes.plot(*zip(*points, strict=True), "o-", label=name)
            for width, point in zip(runs, points, strict=True):
                axes.annotate(str(width), point, (4, -9), textcoords="offset points", fontsize=7)
        axes.set(title=subset.capitalize(), xlabel="Median processor time per image, ms", ylabel="AP", xscale="log")
        axes.set_xticks(ticks := [2, 5, 10, 20, 50, 100, 200], map(str, ticks))
        axes.grid(alpha=0.3)
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=len(results))
    return figure


def main(root: Path, peers: Path, plot: Path) -> None:
    cv2.setNumThreads(1)
    detectors: dict[str, tuple[Finder, tuple[int, ...]]] = {
        name: (open_finder(name), WIDTHS) for name in shipped_models()
    }
    detectors["YuNet-n"] = YuNetFinder(peers / "yunet_n_dynamic.onnx"), WIDTHS
    detectors["Ultra-Light RFB-320"] = UltraLight(peers / "version-RFB-320.onnx"), WIDTHS[:1]
    results = measure(root, detectors)
    for name, runs in results.items():
        for width, (milliseconds, scores) in runs.items():
            print(f"{name:22} {width:5} px {milliseconds:7.1f} ms ", *(f"{score:6.2f}" for score in scores))
    save_figure(draw(results), plot)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) == 4 else sys.exit(__doc__)
