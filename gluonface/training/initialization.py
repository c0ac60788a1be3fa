"""Where a run starts: its own checkpoint, a model file, an ImageNet backbone, or random weights."""

import logging
from dataclasses import asdict, replace

import mxnet as mx
import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.model_file import ModelFile
from gluonface.core.tensor_file import Tensors
from gluonface.data.batches import BatchSource
from gluonface.data.normalize import normalize_images
from gluonface.model_zoo.factory import build
from gluonface.model_zoo.imagenet import imagenet_source, imagenet_tensors
from gluonface.training.checkpoint import Checkpoint
from gluonface.training.dataset import TrainingData
from gluonface.training.learner import Learner
from gluonface.training.pruning import prune_channels
from gluonface.training.relu6 import rescale_to_unit
from gluonface.training.run import Run

logger = logging.getLogger(__name__)

INITIALIZER = mx.init.Xavier(rnd_type="gaussian", factor_type="in", magnitude=1)
FIXED_SETTINGS = ("name", "objective", "optimizer", "plain_relu")
"""The recipe's settings that a resumed run cannot change."""
PRUNING_PIXEL_COUNT = 4_000_000


def load_initial_state(run: Run, learner: Learner, data: TrainingData) -> Checkpoint:
    if run.checkpoint_path.exists():
        return _resume_run(run, data)
    if run.model_path.exists():
        raise InputError(f"{run.model_path} exists, and training would replace it: choose another output directory")
    mx.random.seed(run.seed)
    net = build(run.config)
    net.initialize(INITIALIZER)
    weights, earlier = net.tensors(), []
    if run.init:
        model = ModelFile.load(run.init)
        inherited = _inherit_weights(run, model, weights, data.batches)
        earlier = model.training.get("runs", [])
        weights |= inherited
        if learner.plain_relu:
            weights = rescale_to_unit(learner.graph, weights)
    elif run.pretrained_base:
        weights |= imagenet_tensors(run.config)
        earlier = [{"imagenet": imagenet_source(run.config)}]
    settings = asdict(run.config), asdict(run.recipe), run.seed, data.name
    return Checkpoint(*settings, earlier, learner.plain_relu, weights, weights)


def _resume_run(run: Run, data: TrainingData) -> Checkpoint:
    saved = Checkpoint.load(run.checkpoint_path)
    recipe = asdict(run.recipe)
    before = (
        saved.config
        | {"seed": saved.seed, "data": saved.data}
        | {f"recipe {key}": saved.recipe[key] for key in FIXED_SETTINGS}
    )
    now = (
        asdict(run.config)
        | {"seed": run.seed, "data": data.name}
        | {f"recipe {key}": recipe[key] for key in FIXED_SETTINGS}
    )
    run.require_same(before, now, "a run with", "repeat its options to resume it, or choose another output directory")
    logger.info("Resuming after step %d", saved.step)
    return replace(saved, recipe=recipe)


def _inherit_weights(run: Run, model: ModelFile, initial_weights: Tensors, batches: BatchSource) -> Tensors:
    """The model's weights where they fit. A wider MobileNetV2 is pruned; a different head is not copied."""
    tensors, backbone, width = model.tensors, model.config["backbone"], model.config["width"]
    if backbone == run.config.backbone == "mnetv2" and width > run.config.width:
        logger.info("Pruning the backbone from width %g to %g", width, run.config.width)
        tensors = prune_channels(
            model, {name: value.shape for name, value in initial_weights.items()}, _load_pruning_images(batches)
        )
    elif (backbone, width) != (run.config.backbone, run.config.width):
        raise InputError(
            f"{run.init} has the backbone {backbone} at width {width}, which cannot become {run.config.backbone} at "
            f"width {run.config.width}"
        )
    same_head = all(model.config[key] == getattr(run.config, key) for key in ("filters", "context", "levels"))
    if not same_head:
        logger.info("%s has another head, so only its backbone is used", run.init)
    return {
        name: np.array(value)
        for name, value in tensors.items()
        if name in initial_weights and (same_head or name.startswith("backbone."))
    }


def _load_pruning_images(batches: BatchSource) -> np.ndarray:
    """Some first batches as one input. Their slots differ, since the steps' crops differ in size."""

    def load_pixels(slot: int) -> np.ndarray:
        return normalize_images([crop.image for crop in batches.batch(0, slot).crops])

    first = load_pixels(0)
    count = min(round(PRUNING_PIXEL_COUNT / first[:, 0].size), 8)
    return np.concatenate([first, *map(load_pixels, range(1, count))])
