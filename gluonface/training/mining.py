"""Hard negative mining: scanning training images for confident detections that overlap no label."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gluonface.core.boxes import iou
from gluonface.core.pixels import resize
from gluonface.core.tensor_file import Tensors
from gluonface.data.mosaic import ENLARGEMENT
from gluonface.data.sample import Sample
from gluonface.evaluation.running import map_images
from gluonface.inference.network import NetworkFinder

GATE_THRESHOLD, SCORE_THRESHOLD = 0.15, 0.3
MAX_SHORT_SIDE = 1024
MAX_LABEL_IOU = 0.15
MAX_NEGATIVES_PER_IMAGE = 8
SCALE_RANGE = (0.5, 1.05)
FACELESS_SCALE_RANGE = (0.5, 2.0)
"""Images without faces are enlarged too: their false detections are mostly large objects."""


def get_sample_key(sample: Sample) -> str:
    """The name under which a checkpoint stores the sample's hard negatives."""
    return "/".join(sample.path.parts[-2:])


def mine_hard_negatives(
    finder: NetworkFinder,
    samples: Sequence[Sample],
    load_image: Callable[[Sample], np.ndarray],
    enlarged_fraction: float,
    rng: np.random.Generator,
    thread_count: int = 1,
) -> Tensors:
    """By sample key, (N, 5) boxes in the image's own pixels, each with the random scale of its scan."""
    finder = replace(finder, gate_threshold=GATE_THRESHOLD)
    scales = np.array([rng.uniform(*(SCALE_RANGE if (~s.ignored).any() else FACELESS_SCALE_RANGE)) for s in samples])
    scales[rng.random(len(samples)) < enlarged_fraction] *= ENLARGEMENT

    def scan_image(index: int) -> np.ndarray:
        sample = samples[index]
        image = load_image(sample)
        scale = scales[index] * min(MAX_SHORT_SIDE / min(image.shape[:2]), 1)
        boxes = finder.find(np.ascontiguousarray(resize(image, scale)), SCORE_THRESHOLD).boxes / np.float32(scale)
        negatives = boxes[iou(boxes[:, None], sample.boxes).max(1, initial=0) < MAX_LABEL_IOU]
        return np.insert(negatives[:MAX_NEGATIVES_PER_IMAGE], 4, scale, 1)

    results = zip(samples, map_images(scan_image, range(len(samples)), thread_count), strict=True)
    return {get_sample_key(sample): rows for sample, rows in results if len(rows)}
