"""Every backbone and every context module, through TVM, against MXNet."""

from itertools import cycle

import numpy as np
import pytest

pytest.importorskip("mxnet")

from gluonface.core.anchors import cell_anchors, decode_boxes, decode_landmarks
from gluonface.core.model_file import ModelFile, shipped_models
from gluonface.core.zoo import CONTEXTS, MODELS
from gluonface.inference.mxnet_backend import MxnetBackend
from gluonface.inference.tvm_backend import TvmBackend
from gluonface.model_zoo.export import to_model_file
from tests.networks import random_network

VARIATIONS = ({}, {"levels": 3}, {"deformable": False}, {"levels": 3, "max_offset": 3.0})
NANO = "pyramidkey_nano"
CASES = list(zip(cycle(name for name in MODELS if name != NANO), CONTEXTS, cycle(VARIATIONS)))
CASES += [(NANO, "plain", {}), (NANO, "plain", {"levels": 3, "width": 0.75})]


def assert_same_boxes(model, portrait, sizes):
    compiled, reference = TvmBackend(model, 1), MxnetBackend(model)
    for height, width in sizes:
        image = np.ascontiguousarray(portrait[20 : 20 + height, 150 : 150 + width])
        ours, theirs = compiled.run(image, 0), reference.run(image, 0)
        np.testing.assert_array_equal(ours.cells, theirs.cells)
        anchors = cell_anchors(ours.cells)
        a, b = ours.values.reshape(-1, 15), theirs.values.reshape(-1, 15)
        np.testing.assert_allclose(a[:, 0], b[:, 0], atol=2e-3)
        np.testing.assert_allclose(decode_boxes(a[:, 1:5], anchors), decode_boxes(b[:, 1:5], anchors), atol=0.05)
        np.testing.assert_allclose(decode_landmarks(a[:, 5:], anchors), decode_landmarks(b[:, 5:], anchors), atol=0.05)
        assert height == 1 or b[:, 1:].std() > 0.1


def test_the_cases_cover_the_registry():
    assert {name for name, _, _ in CASES} == set(MODELS)


@pytest.mark.parametrize(("name", "context", "variation"), CASES)
def test_random_weights(name, context, variation, portrait):
    model = to_model_file(random_network(name, context=context, filters=32, **variation))
    assert_same_boxes(model, portrait, [(67, 93), (1, 1)])


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_weights(name, portrait):
    assert_same_boxes(ModelFile.load(name), portrait, [(203, 157), (33, 290)])
