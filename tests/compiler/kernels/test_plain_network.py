"""The kernels of a network of plain 3×3 convolutions against the reference interpreter, on every vector width."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gluonface.compiler.plan import make_plan
from gluonface.compiler.stages import Stage
from gluonface.compiler.targets import CPUS, runnable_cpus
from gluonface.inference.profiler import profile
from gluonface.inference.tvm_backend import TvmBackend
from tests.graphs import build_plain_pyramid, expected_outputs, noise, splitting_logit

ALIGNED_WIDTHS = (8, 16, 32, 48)
ODD_WIDTHS = (5, 13, 23, 35)
TARGETS = sorted({*runnable_cpus(), "avx512", "neon"})


@pytest.fixture(scope="module", params=[(target, ODD_WIDTHS) for target in TARGETS] + [(None, ALIGNED_WIDTHS)], ids=str)
def network(request, compiled, emulated, tmp_path_factory):
    """Without the hardware, NEON runs under qemu, and the AVX-512 layouts are lowered to the host's instructions."""
    target, widths = request.param
    model, host = build_plain_pyramid(widths), CPUS[runnable_cpus()[0]]
    if target is None or target in runnable_cpus():
        return compiled(model, target or host.name)
    if target == "neon":
        return emulated(model, tmp_path_factory.mktemp("neon"))
    return compiled(model, replace(CPUS[target], mcpu=host.mcpu))


@settings(max_examples=8)
@given(height=st.integers(1, 70), width=st.integers(1, 130), seed=st.integers(0, 99))
@example(height=1, width=1, seed=0)
@example(height=7, width=1339, seed=0)
@example(height=5, width=668, seed=0)
@example(height=251, width=18, seed=0)
def test_kernels_match_the_reference(network, height, width, seed):
    network.check(noise(height, width, seed), shares=(0.01, 0.3))


def test_one_layer_is_split_between_winograd_tiles_and_direct_cells(compiled):
    model, image = build_plain_pyramid(ALIGNED_WIDTHS), noise(150, 200)
    logit = splitting_logit(expected_outputs(model, image)[1], 0.2)
    steps = profile(model, [image], 1 / (1 + np.exp(-logit)), 1)
    assert any(first.name == second.name and first.products and second.products for first, second in pairwise(steps))
    compiled(model, runnable_cpus()[0]).check(image, shares=(0.2,))


def test_the_result_does_not_depend_on_the_thread_count():
    model, image = build_plain_pyramid(ALIGNED_WIDTHS), noise(203, 707)
    expected, actual = (TvmBackend(model, threads).run(image, 0.5) for threads in (1, 3))
    np.testing.assert_array_equal(actual.values, expected.values)


def test_the_stem_reads_bgr_pixels_and_padded_rows(compiled):
    network = compiled(build_plain_pyramid(ALIGNED_WIDTHS), runnable_cpus()[0])
    for image in noise(9, 77), noise(9, 5):
        np.testing.assert_array_equal(network.run(image[..., ::-1], bgr=True, row_padding=7)[1], network.run(image)[1])


def test_the_stem_the_residual_sums_and_the_gates_are_fused():
    plan = make_plan(build_plain_pyramid(ALIGNED_WIDTHS), CPUS["avx2"])
    kernels = [step.kernel for step in plan.steps if isinstance(step, Stage)]
    assert {kernel.family for kernel in kernels} == {"stem", "strided", "cells", "winograd", "gate"}
    assert {layer.kind for kernel in kernels for layer in kernel.layers} == {"input", "conv"}
