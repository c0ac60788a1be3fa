import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

mx = pytest.importorskip("mxnet")

from gluonface import get_model
from gluonface.compiler.targets import runnable_cpus
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.model_zoo.export import export_graph
from gluonface.nn.deformable import Sampling
from gluonface.training.engines.compiled import memory
from gluonface.training.engines.compiled.engine import CompiledEngine, has_compiled_kernels
from gluonface.training.mode import Mode
from tests.training.engine_comparison import assert_matches_mxnet, build_network, run_two_steps


@pytest.fixture(autouse=True, scope="module")
def dirty_memory():
    """No result may depend on what a slab held before."""
    zeros = memory.aligned_zeros
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "SLAB_FLOATS", 1 << 18)
        patch.setattr(memory, "aligned_zeros", lambda shape: np.add(slab := zeros(shape), np.nan, slab))
        yield


def assert_like_mxnet(net, *arguments):
    assert has_compiled_kernels(net, [mx.cpu()], export_graph(net))
    assert_matches_mxnet(CompiledEngine, net, *arguments)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    mode=st.builds(Mode, st.sampled_from([Sampling.NON_DEFORMABLE, Sampling.PORTABLE]), *[st.booleans()] * 3),
    size=st.integers(32, 100),
    fine=st.lists(st.integers(0, 3), min_size=3, max_size=3).map(sorted),
)
def test_any_mode_and_shape_of_batch(mode, size, fine):
    assert_like_mxnet(*build_network(), mode, size, (*fine, 3, 3, 3))


@pytest.mark.parametrize("cpu", runnable_cpus())
def test_each_instruction_set(cpu, monkeypatch):
    monkeypatch.setenv("GLUONFACE_CPU", cpu)
    assert_like_mxnet(*build_network(), Mode(), 117, (1, 2, 2, 2, 2, 2))


@pytest.mark.parametrize(
    "options",
    [{"context": "dense", "filters": 32, "max_offset": 2.5}, {"context": "retina", "deformable": False, "levels": 3}],
    ids=lambda options: options["context"],
)
def test_other_networks(options):
    net, weights = build_network("pyramidkey_mnetv1_025", **options)
    assert_like_mxnet(net, weights, Mode(), 70, (2,) * net.config.levels)


def test_the_nano_network():
    assert_like_mxnet(*build_network("pyramidkey_nano"), Mode(), 70, (1, 2, 3, 3, 3, 3))


def test_relu6_stops_values_and_gradients_at_its_ceiling():
    net, weights = build_network()
    louder = {name: value + 5 for name, value in weights.items() if name == "backbone.stages.0.1.beta"}
    assert louder
    assert_like_mxnet(net, weights | louder, Mode(Sampling.NON_DEFORMABLE), 64, (2,) * 6)


def test_offsets_that_are_not_numbers_reach_the_loss_and_no_other_memory():
    net, weights = build_network()
    broken = {name: value * np.nan for name, value in weights.items() if name.endswith("field.bias")}
    trained = CompiledEngine(net, [mx.cpu()], export_graph(net))
    layout = AnchorLayout(48, net.config.strides, (1,) * 6)
    values, gates = run_two_steps(trained, weights | broken, Mode(), layout)[0]
    assert np.isnan(values).all() and np.isfinite(gates).all()


@pytest.mark.parametrize(
    ("name", "options", "device"),
    [
        ("pyramidkey_mnetv3_small", {}, mx.cpu()),
        ("pyramidkey_mnetv1_025", {"filters": 16, "context": "dense2"}, mx.cpu()),
        ("pyramidkey_mnetv1_025", {}, mx.gpu()),
    ],
)
def test_what_has_no_kernels_is_left_to_mxnet(name, options, device):
    net = get_model(name, **options)
    assert not has_compiled_kernels(net, [device], export_graph(net))
