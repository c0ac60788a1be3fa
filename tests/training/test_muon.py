import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

mx = pytest.importorskip("mxnet")

from gluonface.training.muon import Muon, orthogonalize_matrix


@settings(max_examples=40, deadline=None, derandomize=True)
@given(rows=st.integers(1, 40), columns=st.integers(1, 40), rank=st.integers(1, 40))
def test_singular_values_go_near_one_and_the_directions_stay(rows, columns, rank):
    rng, rank = np.random.default_rng(0), min(rows, columns, rank)
    left, right = (np.linalg.qr(rng.normal(size=(side, rank)))[0] for side in (rows, columns))
    result = orthogonalize_matrix((left * np.logspace(0, -1.5, rank) @ right.T).astype(np.float32))
    values = np.diag(left.T @ result @ right)
    assert 0.65 < values.min() <= values.max() < 1.25
    np.testing.assert_allclose(result, left * values @ right.T, atol=1e-3)


def test_a_step_turns_a_matrix_against_its_gradient_by_the_rate():
    rng = np.random.default_rng(0)
    before, gradient = rng.normal(size=(2, 32, 16, 3, 3))
    weight = mx.gluon.Parameter("matrix", shape=before.shape, init=mx.init.Constant(mx.nd.array(before)))
    weight.initialize()
    with mx.autograd.record():
        loss = (weight.data() * mx.nd.array(gradient)).sum()
    loss.backward()
    mx.gluon.Trainer([weight], Muon({"matrix"}, learning_rate=0.01)).step(1)
    after = weight.data().asnumpy()
    assert np.linalg.norm(after) == pytest.approx(np.linalg.norm(before), 1e-5)
    assert np.linalg.norm(after - before) / np.linalg.norm(before) == pytest.approx(0.01, 0.01)
    assert np.corrcoef((after - before).ravel(), gradient.ravel())[0, 1] < -0.9


def test_a_matrix_rests_while_it_has_no_gradient():
    weight = mx.gluon.Parameter("matrix", shape=(16, 64, 1, 1))
    weight.initialize()
    trainer = mx.gluon.Trainer([weight], Muon({"matrix"}, learning_rate=0.01))
    seen = []
    for factor in (1, 0, 0):
        with mx.autograd.record():
            loss = weight.data().sum() * factor
        loss.backward()
        trainer.step(1)
        seen.append(weight.data().asnumpy())
    np.testing.assert_array_equal(seen[0], seen[2])
