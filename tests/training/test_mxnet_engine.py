from dataclasses import replace

import numpy as np
import pytest

mx = pytest.importorskip("mxnet")

from gluonface.core.model_file import DEFAULT_MODEL, ModelFile
from gluonface.core.zoo import NetworkConfig
from gluonface.data.normalize import normalize_images
from gluonface.inference.mxnet_backend import MxnetBackend
from gluonface.model_zoo.factory import build
from gluonface.training.engines.mxnet import MxnetEngine
from gluonface.training.mode import Mode
from gluonface.training.relu6 import rescale_for_relu6, rescale_to_unit
from tests.networks import random_network


@pytest.mark.parametrize("name", ["pyramidkey_mnetv2_025", "pyramidkey_mnetv3_small"])
def test_added_channels_change_nothing_and_get_no_gradient(name, portrait):
    net = random_network(name, filters=16, context="dense2")
    padded = MxnetEngine(net, [mx.cpu()])
    padded.load_tensors(net.tensors())
    x = mx.nd.array(normalize_images([portrait[:160, :160]]))
    with mx.autograd.record():
        ours, theirs = padded.block(Mode(), 160, (1,) * 6)(x)[0], net(x)[0][0]
    ours.backward()
    np.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), atol=5e-3)
    assert sum(np.prod(p.shape) for p in padded.parameters.values()) > sum(map(np.prod, padded.shapes.values()))
    for key, parameter in padded.parameters.items():
        if parameter.grad_req != "null":
            np.testing.assert_array_equal(
                padded.pad(key, padded.crop(key, parameter.grad())), parameter.grad().asnumpy()
            )


def test_what_is_trained_with_relu_is_what_is_saved_with_relu6(portrait):
    model = ModelFile.load(DEFAULT_MODEL)
    trained = rescale_to_unit(model.graph, model.tensors)
    padded = MxnetEngine(build(NetworkConfig(**model.config)), [mx.cpu()])
    padded.load_tensors(trained)
    image = portrait[30:190, 150:310].copy()
    values = padded.block(Mode(plain_relu=True), 160, (1,) * 6)(mx.nd.array(normalize_images([image])))[0].asnumpy()
    saved = MxnetBackend(replace(model, tensors=rescale_for_relu6(model.graph, trained))).run(image, 0)
    np.testing.assert_allclose(saved.values.reshape(-1, 15), values, atol=2e-3)
