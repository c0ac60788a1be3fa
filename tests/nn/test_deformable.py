import numpy as np
import pytest

mx = pytest.importorskip("mxnet")

from gluonface.nn.deformable import DeformableConv, Sampling


def run(block, sampling, x):
    block.sampling = sampling
    return block(x).asnumpy()


@pytest.fixture
def block():
    mx.random.seed(0)
    block = DeformableConv(8, max_offset=2.5)
    block.initialize()
    return block


def test_a_fresh_block_is_a_plain_convolution(block):
    x = mx.nd.random.normal(shape=(2, 8, 5, 6))
    np.testing.assert_allclose(run(block, Sampling.NATIVE, x), run(block, Sampling.NON_DEFORMABLE, x), atol=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (4, 1), (5, 9)])
def test_the_portable_form_equals_mxnets_operator(block, size):
    block.field.weight.set_data(mx.nd.random.normal(0, 0.3, block.field.weight.shape))
    x = mx.nd.random.normal(shape=(3, 8, *size))
    native = run(block, Sampling.NATIVE, x)
    np.testing.assert_allclose(run(block, Sampling.PORTABLE, x), native, atol=1e-5)
    assert np.abs(native - run(block, Sampling.NON_DEFORMABLE, x)).max() > 0.01


def test_the_offsets_gradient_on_a_cpu_matches_finite_differences(block):
    x = mx.nd.random.normal(shape=(1, 8, 4, 4))
    start = mx.nd.full(27, 0.4)
    block.field.bias.set_data(start)
    with mx.autograd.record():
        loss = block(x).square().sum()
    loss.backward()
    gradient = block.field.bias.grad().asnumpy()
    for channel in (0, 9, 20):
        step = mx.nd.one_hot(mx.nd.array([channel]), 27)[0] * 0.01
        ends = []
        for bias in (start + step, start - step):
            block.field.bias.set_data(bias)
            ends.append(block(x).square().sum().asscalar())
        assert gradient[channel] == pytest.approx((ends[0] - ends[1]) / 0.02, rel=0.02, abs=2e-3)
