from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

mx = pytest.importorskip("mxnet")
pytest.importorskip("torch")

from gluonface.core.zoo import CONTEXTS, MODELS
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.model_zoo.export import export_graph
from gluonface.nn.deformable import Sampling
from gluonface.training.engines.torch.engine import TorchEngine
from gluonface.training.mode import Mode
from tests.training.engine_comparison import assert_matches_mxnet, build_network, run_two_steps

NANO = "pyramidkey_nano"
CASES = [*zip(cycle(name for name in MODELS if name != NANO), CONTEXTS), (NANO, "plain")]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    mode=st.builds(Mode, st.sampled_from([Sampling.NON_DEFORMABLE, Sampling.PORTABLE]), *[st.booleans()] * 3),
    size=st.integers(32, 100),
    fine_counts=st.lists(st.integers(0, 3), min_size=3, max_size=3).map(sorted),
)
def test_any_mode_and_batch_shape_matches_mxnet(mode, size, fine_counts):
    assert_matches_mxnet(TorchEngine, *build_network(), mode, size, (*fine_counts, 3, 3, 3))


@pytest.mark.parametrize(("name", "context"), CASES)
def test_each_backbone_and_context_module_matches_mxnet(name, context):
    assert_matches_mxnet(TorchEngine, *build_network(name, context=context), Mode(), 70, (1, 2, 3, 3, 3, 3))


@pytest.mark.parametrize("name", [NANO, "pyramidkey_mnetv1_025"])
def test_bfloat16_stays_close_to_float32(name):
    net, weights = build_network(name)
    layout = AnchorLayout(64, net.config.strides, (2,) * 6)
    (exact_outputs, exact_gradients, _), (outputs, gradients, _) = (
        run_two_steps(TorchEngine(net, [mx.cpu()], export_graph(net), mixed), weights, Mode(frozen_norm=True), layout)
        for mixed in (False, True)
    )
    assert 0.99 < np.corrcoef(outputs[0].ravel(), exact_outputs[0].ravel())[0, 1] < 1
    assert np.corrcoef(*(np.hstack(list(each.values())).ravel() for each in (gradients, exact_gradients)))[0, 1] > 0.9
