"""Average precision on any labelled images, by WIDER FACE's matching rules."""

from collections.abc import Sequence

import numpy as np

from gluonface.core.faces import Faces
from gluonface.data.image_store import read_sample_image
from gluonface.data.sample import Sample
from gluonface.evaluation.average_precision import Matches, match, precision_recall
from gluonface.evaluation.running import Predict, map_images


def match_sample(found: Faces, sample: Sample, min_heights: Sequence[float] = (0,)) -> Matches:
    """Match detections to a sample, with one subset for each least height of the faces that count."""
    tall_enough = (sample.boxes[:, 3] - sample.boxes[:, 1])[:, None] >= np.array(min_heights)
    return match(found, sample.boxes, tall_enough & ~sample.ignored[:, None])


def evaluate_samples(samples: Sequence[Sample], predict: Predict, jobs: int = 1) -> float:
    """AP at IoU 0.5, in percent. `jobs` threads call `predict` at once."""
    matches = map_images(lambda sample: match_sample(predict(read_sample_image(sample)), sample), samples, jobs)
    return precision_recall(matches)[0].average_precision
