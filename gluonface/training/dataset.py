"""A run's images: its batches, its validation, and what the network learns about itself on them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gluonface.core.boxes import iou
from gluonface.core.model_file import ModelFile
from gluonface.core.tensor_file import Tensors
from gluonface.data.batches import BatchSource, EpochBatches, MosaicBatches, StagedBatches
from gluonface.data.box_samplers import HardNegatives
from gluonface.data.data_sets import DataSet, DataSetConfig, read_data_set, read_samples
from gluonface.data.image_store import ImageStore
from gluonface.data.mosaic import MosaicMaker
from gluonface.data.sample import Sample
from gluonface.data.tile_source import TileSource
from gluonface.data.wider import get_image_directory
from gluonface.evaluation.running import map_images
from gluonface.evaluation.samples import evaluate_samples
from gluonface.evaluation.wider import evaluate_wider
from gluonface.inference.finders import network_finder
from gluonface.inference.network import NetworkFinder
from gluonface.inference.protocols import run_protocol
from gluonface.inference.search import search
from gluonface.training.calibration import calibrate
from gluonface.training.mining import get_sample_key, mine_hard_negatives
from gluonface.training.recipes import MOSAIC_CYCLES
from gluonface.training.run import Run

logger = logging.getLogger(__name__)

VALIDATION_EVERY = 10
"""Training looks at a fixed tenth of WIDER FACE's validation images."""
MINED_IMAGES = 1000
"""For each fully labelled data set."""
MAX_CANDIDATES = 10_000


def open_training_finder(model: ModelFile, run: Run, gate: bool = True) -> NetworkFinder:
    """A barely trained network puts every anchor above the evaluation threshold, so only its best are decoded."""
    backend = "mxnet" if run.backend == "mxnet" else "tvm"
    return replace(network_finder(model, backend, gate=gate), max_candidates=MAX_CANDIDATES)


class TrainingData:
    """Reads the labels at once, so that a fault in them shows before any time is spent."""

    def __init__(self, run: Run, slots: int) -> None:
        self._run = run
        self._images = ImageStore(run.cache)
        configs = run.data_sets or (DataSetConfig(run.data, run.images),)
        self.name = " + ".join(config.name for config in configs)
        self._data_sets = [read_data_set(config, run.allow_missing) for config in configs]
        self._held_out = read_samples(run.validation, run.images, run.allow_missing) if run.validation else []
        if run.init and not self.has_landmarks:
            self._label_landmarks(open_training_finder(ModelFile.load(run.init), run))
        self._sources = [TileSource(data_set) for data_set in self._data_sets]
        self._maker = MosaicMaker(self._sources, self._images, run.recipe.enlarged_share, run.recipe.degraded_fraction)
        self.total_steps = run.recipe.total_steps(len(self.samples), slots)
        self.batches = self._create_batch_source(slots)

    def _create_batch_source(self, slots: int) -> BatchSource:
        recipe, seed = self._run.recipe, self._run.seed
        if recipe.crops == "random":
            return EpochBatches(self.samples, self._images, recipe.crop_size, recipe.batch_size, slots, seed)
        cycles = MOSAIC_CYCLES[recipe.crops]
        early, late = (MosaicBatches(self._maker, cycle, seed, recipe.mosaic_multiple) for cycle in cycles)
        return StagedBatches(early, late, recipe.get_first_frozen_step(self.total_steps))

    @property
    def samples(self) -> list[Sample]:
        """The samples of all data sets. An image that several of them select is listed once."""
        return list({sample.path: sample for data_set in self._data_sets for sample in data_set.samples}.values())

    @property
    def has_landmarks(self) -> bool:
        return any(np.isfinite(sample.landmarks).any() for sample in self.samples)

    def _label_landmarks(self, finder: NetworkFinder) -> None:
        """Label the faces with the starting model's own landmarks, which it would otherwise forget."""

        def label_sample(sample: Sample) -> Sample:
            found = search(finder, np.ascontiguousarray(self._images(sample)), finder.default_threshold)
            landmarks = sample.landmarks.copy()
            faces, detections = np.nonzero(iou(sample.boxes[:, None], found.boxes) > 0.5)
            landmarks[faces] = found.landmarks[detections]
            return replace(sample, landmarks=landmarks)

        if finder.has_landmarks:
            logger.info("The data has no landmarks, so the starting model labels them")
            self._data_sets = [DataSet(each.config, map_images(label_sample, each.samples)) for each in self._data_sets]

    def validate(self, model: ModelFile) -> None:
        """Log the AP under the `original` protocol."""
        root = self._data_sets[0].config.path
        if not self._held_out and not get_image_directory(root, "val").is_dir():
            logger.warning("There are no validation images; --validation names a COCO JSON file of them")
            return
        predict = partial(run_protocol, open_training_finder(model, self._run), protocol="original")
        if self._held_out:
            scores = {"AP": evaluate_samples(self._held_out, predict)}
        else:
            scores = evaluate_wider(root, predict, VALIDATION_EVERY, allow_missing=True).average_precision
        logger.info("validation  %s", "  ".join(f"{name} {value:.2f}" for name, value in scores.items()))

    def calibrate_model(self, model: ModelFile) -> ModelFile:
        if not self._run.recipe.calibration_images:
            return model
        samples = self._draw_samples(self._data_sets[0].samples, self._run.recipe.calibration_images, 0)
        finder = calibrate(open_training_finder(model, self._run), samples, self._images)
        logger.info("gate threshold %g  score threshold %g", finder.gate_threshold, finder.default_threshold)
        return replace(model, gate_threshold=finder.gate_threshold, score_threshold=finder.default_threshold)

    def find_hard_negatives(self, model: ModelFile, step: int) -> Tensors:
        """Mine hard negatives on some images of each fully labelled data set."""
        run = self._run
        mined = (data_set.samples for data_set in self._data_sets if data_set.config.fully_labelled)
        samples = [sample for own in mined for sample in self._draw_samples(own, MINED_IMAGES, step)]
        rng = np.random.default_rng((run.seed, step))
        finder = open_training_finder(model, run)
        thread_count = 1 if run.backend == "mxnet" else run.loaders
        hard_negatives = mine_hard_negatives(
            finder, samples, self._images, run.recipe.enlarged_share, rng, thread_count
        )
        logger.info("%d false faces in %d images", sum(map(len, hard_negatives.values())), len(samples))
        return hard_negatives

    def set_hard_negatives(self, hard_negatives: Tensors) -> None:
        """Show these hard negatives in a fraction of the mosaics' tiles from now on."""
        empty = np.zeros((0, 5), np.float32)
        for source in self._sources:
            source.mined_negatives = HardNegatives(
                [hard_negatives.get(get_sample_key(sample), empty) for sample in source.samples]
            )

    def _draw_samples(self, samples: Sequence[Sample], count: int, draw: int) -> list[Sample]:
        order = np.random.default_rng((self._run.seed, draw, 2)).permutation(len(samples))
        return [samples[index] for index in order[:count]]
