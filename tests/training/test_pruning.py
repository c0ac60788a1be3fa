from dataclasses import replace

import numpy as np
import pytest

mx = pytest.importorskip("mxnet")

from gluonface.core.model_file import DEFAULT_MODEL, ModelFile
from gluonface.core.zoo import NetworkConfig
from gluonface.data.normalize import normalize_images
from gluonface.model_zoo import load_model
from gluonface.model_zoo.factory import build
from gluonface.training.pruning import prune_channels, select_predictive_channels


def test_the_useful_channels_are_picked_and_no_copy_of_one():
    inputs = np.random.default_rng(0).normal(size=(500, 6))
    inputs[:, 1] = inputs[:, 4]
    chosen = select_predictive_channels([(inputs, 3 * inputs[:, 4:5] + inputs[:, 2:3])], 2)
    assert chosen.tolist() in ([1, 2], [2, 4])


def test_a_pruned_backbone_still_gives_the_wide_ones_pyramid(portrait):
    model = ModelFile.load(DEFAULT_MODEL)
    config = replace(NetworkConfig(**model.config), width=0.1875)
    net = build(config)
    shapes = {name: parameter.shape for name, parameter in net.named_parameters().items()}
    pixels = normalize_images([portrait, portrait[:, ::-1], portrait[::-1]])
    net.load_tensors(prune_channels(model, shapes, pixels), mx.cpu())
    wide, narrow = (n.pyramid(*n.backbone(mx.nd.array(pixels[:1])))[0].asnumpy() for n in (load_model(model), net))
    assert ((wide - narrow) ** 2).mean() < 0.5 * wide.var((0, 2, 3)).mean()
