import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gluonface.core.zoo import PIXEL_MEAN, PIXEL_STD
from gluonface.data.batches import BatchPlan, EpochBatches, MosaicBatches
from gluonface.data.coco import read_coco
from gluonface.data.data_sets import DataSet, DataSetConfig
from gluonface.data.image_store import ImageStore
from gluonface.data.mosaic import MosaicMaker, MosaicPlan
from gluonface.data.normalize import normalize_images
from gluonface.data.sample import Sample
from gluonface.data.tile_source import TileSource
from tests.face_sets import write_coco_set


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return read_coco(write_coco_set(tmp_path_factory.mktemp("faces")))


def make_source(samples, **options):
    return TileSource(DataSet(DataSetConfig(Path("faces.json"), **options), samples))


def get_pixels(batch):
    return normalize_images([crop.image for crop in batch.crops])


def test_a_batch_depends_only_on_seed_step_and_slot(samples, tmp_path):
    plans = (BatchPlan(96, (MosaicPlan(1, 4, 2, 10, 30), MosaicPlan(2, 8, 1, 30, 60))),)
    plain, cached = (
        MosaicBatches(MosaicMaker([make_source(samples)], ImageStore(cache)), plans, 0) for cache in (None, tmp_path)
    )
    batch = plain.batch(5, 0)
    assert batch.finest_strides == [4, 8, 8]
    np.testing.assert_array_equal(get_pixels(batch), get_pixels(cached.batch(5, 0)))
    np.testing.assert_allclose(
        get_pixels(batch)[1, :, 3, 4], (batch.crops[1].image[3, 4] - PIXEL_MEAN) / PIXEL_STD, 1e-6
    )
    assert (get_pixels(batch) != get_pixels(plain.batch(5, 1))).any()
    assert (get_pixels(batch) != get_pixels(plain.batch(6, 0))).any()


def test_a_multiple_keeps_the_mosaics_of_fine_levels_first(samples):
    plans = (BatchPlan(64, (MosaicPlan(1, 4, 2, 8, 32), MosaicPlan(2, 8, 1, 30, 60))),)
    batch = MosaicBatches(MosaicMaker([make_source(samples)], ImageStore()), plans, 0, multiple=2).batch(0, 0)
    assert batch.finest_strides == [4, 4, 8, 8, 8, 8]
    assert len({crop.image.tobytes() for crop in batch.crops}) == 6


@pytest.mark.parametrize("background", [0, 1])
def test_background_is_enlarged_as_much_as_faces(background):
    corners = np.mgrid[:200:10, :200:10].reshape(2, -1).T
    boxes = np.hstack([corners, corners + 10]).astype(np.float32)
    crowd = Sample(Path("crowd"), boxes, np.full((len(boxes), 5, 2), np.nan), np.zeros(len(boxes), bool))
    maker = MosaicMaker([make_source([crowd])], lambda _: np.zeros((200, 200, 3), np.uint8))
    rng = np.random.default_rng(0)
    crops = [maker.mosaic(MosaicPlan(1, 4, 1, 40, 40, background), 128, rng) for _ in range(9)]
    sides = [(crop.boxes[:, 2:] - crop.boxes[:, :2]).max() for crop in crops]
    assert np.median(sides) == pytest.approx(40, rel=0.15)


@pytest.mark.parametrize(("side", "enlarged", "source_side"), [(48, 0, 48), (48, 1, 24), (12, 1, 12)])
def test_enlarged_tiles_come_from_faces_of_half_the_side_unless_those_are_tiny(side, enlarged, source_side):
    def sample(own):
        boxes = np.float32([[0, 0, own, own], [own, own, 2 * own, 2 * own]]) + 100
        return Sample(Path(str(own)), boxes, np.full((2, 5, 2), np.nan), np.zeros(2, bool))

    opened = []
    maker = MosaicMaker(
        [make_source([sample(own) for own in (6, 12, 24, 48)])],
        lambda sample: opened.append(int(sample.path.name)) or np.zeros((300, 300, 3), np.uint8),
        enlarged,
    )
    rng = np.random.default_rng(0)
    crops = [maker.mosaic(MosaicPlan(1, 4, 1, side, side, 0), 128, rng) for _ in range(9)]
    assert np.median(opened) == source_side
    sides = [(crop.boxes[:, 2:] - crop.boxes[:, :2]).max() for crop in crops]
    assert np.median(sides) == pytest.approx(side, rel=0.15)


def test_more_cached_images_than_the_process_may_open(tmp_path):
    program = """
import resource, sys, pathlib, cv2, numpy
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
from gluonface.data.image_store import ImageStore
from gluonface.data.sample import Sample
folder = pathlib.Path(sys.argv[1])
for number in range(100):
    cv2.imwrite(str(folder / f"{number}.png"), numpy.full((4, 4, 3), number, numpy.uint8))
    assert ImageStore(folder / "cache")(Sample(folder / f"{number}.png", None, None, None)).mean() == number
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path], check=False).returncode == 0


def test_workers_partition_each_epoch(samples):
    source = EpochBatches(samples, ImageStore(), size=32, batch_size=1, slots=2, seed=0)
    whole = EpochBatches(samples, ImageStore(), size=32, batch_size=2, slots=1, seed=0)
    halves = np.concatenate([get_pixels(source.batch(1, slot)) for slot in (0, 1)])
    np.testing.assert_array_equal(halves, get_pixels(whole.batch(1, 0)))
    epochs = [[source.get_sample(6 * epoch + index).path for index in range(6)] for epoch in (0, 1)]
    assert epochs[0] != epochs[1]
    assert sorted(epochs[0]) == sorted(epochs[1]) == [sample.path for sample in samples]


@pytest.mark.parametrize(("side", "expected_fraction"), [(20, 0), (40, 0.25)])
def test_tiles_follow_the_fractions_of_the_data_sets_that_suit_their_face_size(side, expected_fraction):
    face = np.float32([[100, 100, 130, 130]]), np.full((1, 5, 2), np.nan), np.zeros(1, bool)
    person = Sample(Path("person"), *face)
    pet = Sample(Path("pet"), *(labels[:0] for labels in face), hard_negatives=face[0])
    sources = [make_source([person], fraction=3), make_source([pet], min_face_size=30)]
    maker = MosaicMaker(sources, lambda sample: np.full((230, 230, 3), 200 * (sample is pet), np.uint8))
    rng = np.random.default_rng(0)
    centres = [maker.mosaic(MosaicPlan(1, 4, 1, side, side), 32, rng).image[16, 16].max() for _ in range(400)]
    assert np.mean(np.array(centres) > 60) == pytest.approx(expected_fraction, abs=0.06)
