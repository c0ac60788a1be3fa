"""The processor time of a training step on one core, compiled and in MXNet, with and without deformable offsets.

Usage: python tools/measure_step.py WIDER_ROOT IMAGE_CACHE
"""

import sys
import time
from itertools import product
from pathlib import Path

from gluonface.cli.train import prepare_process
from gluonface.core.model_file import ModelFile, shipped_models
from gluonface.core.zoo import model_config
from gluonface.data.batches import MosaicBatches
from gluonface.data.data_sets import DataSetConfig, read_data_set
from gluonface.data.image_store import ImageStore
from gluonface.data.mosaic import MosaicMaker
from gluonface.data.targets import QualityAssigner
from gluonface.data.tile_source import TileSource
from gluonface.inference.finders import BACKENDS
from gluonface.training.loader import prepare_batch
from gluonface.training.recipes import MOSAIC_CYCLES, get_recipe

CYCLE, _ = MOSAIC_CYCLES["standard"]


def main(root: Path, cache: Path) -> None:
    prepare_process(threads=1)
    from gluonface.training.cluster import Cluster, parse_devices
    from gluonface.training.learner import Learner

    tiles = TileSource(read_data_set(DataSetConfig(root), allow_missing=True))
    source = MosaicBatches(MosaicMaker([tiles], ImageStore(cache)), CYCLE, 0)
    for name, backend, deformable in product(shipped_models(), BACKENDS, (0, 1)):
        if deformable and not model_config(name).deformable:
            continue
        recipe = get_recipe("lean", deformable_share=deformable)
        config = model_config(name)
        learner = Learner(config, recipe, Cluster(parse_devices("cpu")), backend=backend)
        learner.engine.load_tensors(ModelFile.load(name).tensors)
        for _ in range(2):  # the first cycle compiles, allocates and fills the cache
            start = time.process_time()
            for step in range(len(CYCLE)):
                learner.step(
                    [prepare_batch(source.batch(step, 0), config.strides, QualityAssigner)], step, recipe.steps
                )
        seconds = (time.process_time() - start) / len(CYCLE)
        print(f"{name}  {backend:5}  {'deformable' if deformable else 'non-deformable':14}  {seconds:.2f} s")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else sys.exit(__doc__)
