import numpy as np
import pytest

from gluonface.core.errors import InputError
from gluonface.core.zoo import STRIDES
from gluonface.data.batches import BatchPlan, MosaicBatches
from gluonface.data.data_sets import DataSetConfig, read_data_set
from gluonface.data.image_store import ImageStore
from gluonface.data.mosaic import MosaicMaker, MosaicPlan
from gluonface.data.targets import QualityAssigner
from gluonface.data.tile_source import TileSource
from gluonface.training.loader import BatchLoader, prepare_batch

PLANS = (
    BatchPlan(64, (MosaicPlan(1, 4, 2, 10, 30), MosaicPlan(2, 8, 1, 30, 60))),
    BatchPlan(96, (MosaicPlan(1, 4, 1, 9, 60),)),
)


def make_source(faces_json, images):
    return MosaicBatches(MosaicMaker([TileSource(read_data_set(DataSetConfig(faces_json)))], images), PLANS, seed=0)


@pytest.mark.parametrize("worker_count", [1, 3])
def test_workers_give_each_step_and_slot_its_own_batch(faces_json, worker_count):
    source = make_source(faces_json, ImageStore())
    loader = BatchLoader(source, STRIDES[6], QualityAssigner, range(2, 4), worker_count)
    for step, batches in zip(range(5, 17), loader.iterate_steps(range(5, 17)), strict=True):
        for slot, batch in zip(range(2, 4), batches, strict=True):
            expected = prepare_batch(source.batch(step, slot), STRIDES[6], QualityAssigner)
            np.testing.assert_array_equal(batch.images, expected.images)
            np.testing.assert_array_equal(batch.assigner.anchor_indices, expected.assigner.anchor_indices)
            assert batch.layout == expected.layout
    assert loader.worker_seconds > 0


def test_an_error_in_a_worker_reaches_the_caller(faces_json):
    def fail_to_read(sample):
        raise InputError(f"{sample.path.name}: damaged")

    loader = BatchLoader(make_source(faces_json, fail_to_read), STRIDES[6], QualityAssigner, [0], 1)
    with pytest.raises(InputError, match=r"png: damaged"):
        next(loader.iterate_steps(range(3)))
