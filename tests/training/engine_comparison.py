"""Compares a training engine's outputs, gradients and running statistics with those of MXNet's operators."""

from collections import defaultdict
from functools import cache

import mxnet as mx
import numpy as np

from gluonface import get_model
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.model_zoo.export import export_graph
from gluonface.training.engines.mxnet import MxnetEngine
from gluonface.training.mode import NORM_MOMENTUM
from tests.networks import random_network


@cache
def build_network(name="pyramidkey_mnetv2_025", **options):
    """A network with the trainer's momentum, and random weights for it."""
    options = {"filters": 16} | options
    net = get_model(name, norm_kwargs={"momentum": NORM_MOMENTUM, "epsilon": 0.05}, **options)
    return net, random_network(name, **options).tensors()


def run_two_steps(engine, weights, mode, layout):
    """The last outputs, both gradients of each weight that the trainer would update, and the running statistics."""
    engine.load_tensors(weights)
    rng, gradients = np.random.default_rng(0), defaultdict(list)
    trained = {name: p for name, p in engine.parameters.items() if p.grad_req != "null"}
    for _ in range(2):
        pixels = rng.integers(0, 256, (layout.images[-1], layout.size, layout.size, 3), np.uint8)
        with engine.record_gradients():
            (outputs,) = engine.forward([pixels], mode, layout)
            engine.backward(
                [sum((x * engine.operators.array(rng.normal(size=x.shape), None, "float32")).sum() for x in outputs)]
            )
        for name, parameter in trained.items():
            if parameter.data()._fresh_grad:
                gradients[name].append(engine.crop(name, parameter.grad()).ravel())
    statistics = {name: value for name, value in engine.tensors().items() if name not in trained}
    return [engine.download_array(x) for x in outputs], gradients, statistics


def assert_matches_mxnet(engine_type, net, weights, mode, size, image_counts):
    layout = AnchorLayout(size, net.config.strides, image_counts)
    actual = run_two_steps(engine_type(net, [mx.cpu()], export_graph(net)), weights, mode, layout)
    reference = run_two_steps(MxnetEngine(net, [mx.cpu()]), weights, mode, layout)
    for output, expected in zip(actual[0], reference[0], strict=True):
        np.testing.assert_allclose(output, expected, atol=2e-3)
    assert actual[1].keys() == reference[1].keys()
    typical_norm = np.median([np.linalg.norm(gradient) for gradient in reference[1].values()])
    for name, expected in reference[1].items():
        norms = np.linalg.norm(expected, axis=1) + 0.05 * typical_norm
        errors = np.linalg.norm(np.subtract(actual[1][name], expected), axis=1) / norms
        # Now and then rounding puts a value on the other side of a ReLU's corner, which shows in all earlier layers.
        assert errors.min() < 0.01 and errors.max() < 0.1, name
    for name, expected in reference[2].items():
        # MXNet updates statistics in the backward pass, which never reaches a ResNet's normalisation of the image.
        if len(expected) != 3:
            np.testing.assert_allclose(actual[2][name], expected, rtol=1e-3, atol=1e-4, err_msg=name)
