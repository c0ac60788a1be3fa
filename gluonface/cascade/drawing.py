"""Figures of the features that a cascade uses."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from gluonface.cascade.integral import compute_corners
from gluonface.cascade.model import Cascade

COLUMNS = 8
MAX_FEATURE_COUNT = 32


def draw_features(cascade: Cascade, background: np.ndarray) -> Figure:
    """The first `MAX_FEATURE_COUNT` features, each over the grey `background`, such as the mean face."""
    count = min(len(cascade.thresholds), MAX_FEATURE_COUNT)
    rows = math.ceil(count / COLUMNS)
    figure = Figure(figsize=(1.1 * COLUMNS, 1.3 * rows), layout="constrained")
    for node in range(count):
        axes = figure.add_subplot(rows, COLUMNS, node + 1)
        axes.imshow(background, cmap="gray", extent=(0, cascade.width, cascade.height, 0), interpolation="bicubic")
        outlines = np.stack(compute_corners(cascade.rectangles[node], cascade.tilted[node]), -1)[:, [0, 1, 3, 2]]
        for outline, weight in zip(outlines, cascade.weights[node], strict=True):
            if weight:
                axes.add_patch(Polygon(outline, facecolor="black" if weight > 0 else "white", edgecolor="tab:orange"))
        axes.set_title(f"{node + 1} (stage {np.searchsorted(cascade.stage_ends, node, 'right') + 1})", fontsize=8)
        axes.set_axis_off()
    return figure
