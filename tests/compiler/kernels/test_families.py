"""Each kernel family against the reference interpreter, on every instruction set that this machine has."""

from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gluonface.compiler.stages import Stage
from gluonface.compiler.targets import runnable_cpus
from tests.graphs import GraphBuilder, noise


def planar_bands(net):
    stem = net.activate(net.depthwise(net.unit(net.image, 8, 3, 2, "hard_swish")), "relu6")
    return net.bottleneck(net.bottleneck(net.conv(stem, 4), 24, 6, stride=2), 14, 6, kernel=5)


def channels_last_bands(net):
    x = net.bottleneck(net.conv(net.image, 5, 3, 2), 40, 20, stride=2)
    x = net.bottleneck(x, 88, 20, kernel=5, kind="hard_swish")
    return net.conv(net.excite(net.depthwise(x, 5)), 24)


def residual_network(net):
    """BatchNorm on the image, a 7×7 stem, pooling of negative values, pre-activation, and strided convolutions."""
    x = net.max_pool(net.norm(net.conv(net.norm(net.image), 16, 7, 2)))
    active = net.activate(net.norm(x))
    return net.join("add", net.conv(net.unit(net.unit(active, 12, 3), 8, 3, 2), 24), net.conv(active, 24, 1, 2))


def concatenations(net):
    """Parts with spare lanes and planar parts, read by each kind of convolution, and by a sum."""
    narrow = net.conv(net.image, 6, 3, 2)
    both = net.join("concat", narrow, net.unit(narrow, 9, 5))
    every = net.join("concat", both, net.unit(both, 8, 3))
    return net.join("add", net.deform(every, 23, 1.5), every)


def strided_residual(net):
    """A stem with another activation, and a strided convolution that adds a shortcut before its activation."""
    x = net.unit(net.unit(net.image, 6, 3, 2, "hard_swish"), 14, 3, 2, "relu6")
    return net.activate(net.join("add", net.conv(x, 19, 3, 2), net.conv(x, 19, 1, 2)))


EXPECTED_KERNELS = {
    strided_residual: {("stem", "conv", False), ("strided", "conv", False)},
    planar_bands: {("band", "input", True), ("band", "conv", True), ("band", "depthwise", True)},
    channels_last_bands: {("band", "depthwise", False), ("band", "elementwise", False), ("pool", "global_pool", False)},
    residual_network: {("band", "max_pool", False), ("winograd", "conv", False), ("cells", "conv", False)},
    concatenations: {("cells", "deform", False), ("winograd", "conv", False), ("gate", "conv", True)},
}


@cache
def compile_case(compiled, case, cpu):
    net = GraphBuilder()
    features = case(net)
    net.level(features, features)
    return compiled(net.model(), cpu)


@pytest.mark.parametrize("cpu", runnable_cpus())
@pytest.mark.parametrize("case", EXPECTED_KERNELS)
@settings(max_examples=8)
@given(height=st.integers(1, 50), width=st.integers(1, 90))
@example(height=1, width=1)
@example(height=6, width=701)
@example(height=141, width=9)
def test_kernels_match_the_reference(compiled, case, cpu, height, width):
    compile_case(compiled, case, cpu).check(noise(height, width))


@pytest.mark.parametrize("case", EXPECTED_KERNELS)
def test_each_case_reaches_its_kernels(compiled, case):
    plan = compile_case(compiled, case, runnable_cpus()[0]).plan
    kernels = [step.kernel for step in plan.steps if isinstance(step, Stage)]
    found = {(kernel.family, layer.kind, layer.result.planar) for kernel in kernels for layer in kernel.layers}
    assert found >= EXPECTED_KERNELS[case]


def random_model(seed):
    """Operations in any order and of any width, so that layouts and chains meet in ways that no zoo model shows."""
    net = GraphBuilder(seed)
    rng, maps = net.rng, [net.image]

    def like(x, same_width):
        found = [y for y in maps if net.strides[y] == net.strides[x]]
        return rng.choice([y for y in found if not same_width or net.channels[y] == net.channels[x]])

    def width():
        return int(rng.choice([1, 3, 4, 8, 13, 24, 45]))

    def window():
        return int(rng.choice([1, 3, 3, 5])), int(rng.choice([1, 1, 1, 2]))

    steps = [
        lambda x: net.conv(x, width()),
        lambda x: net.conv(x, width(), *window()),
        lambda x: net.depthwise(x, *window()),
        lambda x: net.deform(x, width(), 0.7),
        lambda x: net.activate(x, rng.choice(["relu", "relu6", "hard_swish"])),
        lambda x: net.join("add", x, like(x, True)),
        lambda x: net.join("concat", x, like(x, False)),
        lambda x: net.join("upsample_add", x, net.conv(x, net.channels[x], 1, 2)),
        net.norm,
        net.excite,
        net.max_pool,
    ]
    for _ in range(10):
        maps.append(rng.choice(steps)(maps[-1]))
    net.level(like(maps[-1], False), maps[-1])
    return net.model()


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_match_the_reference(compiled, seed):
    cpus = runnable_cpus()
    network = compiled(random_model(seed), cpus[seed % len(cpus)])
    for height, width in (1, 2), (37, 45), (5, 350):
        network.check(noise(height, width))
