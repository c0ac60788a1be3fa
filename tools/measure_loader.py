"""Prints how many 640×640 crops of the paper's recipe one core prepares in a second: measure_loader.py WIDERFACE"""

import sys
import time

import cv2

from gluonface.core.zoo import STRIDES
from gluonface.data.batches import EpochBatches
from gluonface.data.image_store import ImageStore
from gluonface.data.targets import OverlapAssigner
from gluonface.data.wider import read_wider
from gluonface.training.loader import prepare_batch

SIZE, BATCH, STEPS = 640, 8, 40


def main(root: str) -> None:
    cv2.setNumThreads(1)
    source = EpochBatches(read_wider(root, "train", allow_missing=True), ImageStore(), SIZE, BATCH, slots=1, seed=0)
    start = time.process_time()
    for step in range(STEPS):
        prepare_batch(source.batch(step, 0), STRIDES[6], OverlapAssigner)
    print(
        f"decoded, augmented and matched to anchors: {STEPS * BATCH / (time.process_time() - start):.0f} crops a second"
    )


if __name__ == "__main__":
    main(sys.argv[1])
