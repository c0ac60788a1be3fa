"""The ARM libraries' machine code. No ARM core is timed here, so this is what stands for their speed."""

import pytest

from deploy.inner_loops import MULTIPLY_ADD, STACK_VECTOR, cycles, inner_loops, peak
from gluonface.compiler.artifact.targets import TARGETS
from tests.compiler.artifact.devices import require

REGISTER_TILE = 24
"""A loop with this many multiply-adds is a matrix product's."""


@pytest.mark.parametrize("target", ["jetson-tx2-cpu", "snapdragon-cpu"])
def test_neon_loops_do_not_spill_and_products_run_near_the_peak(artifact, target):
    require("llvm-objdump", "llvm-mca")
    loops, cpu = list(inner_loops(artifact(target) / "libgluonface.so")), TARGETS[target].processor
    assert [hex(loop.address) for loop in loops if loop.matching(STACK_VECTOR)] == []
    products = [loop for loop in loops if loop.matching(MULTIPLY_ADD) >= REGISTER_TILE]
    rates = [loop.matching(MULTIPLY_ADD) / taken for loop, taken in zip(products, cycles(products, cpu), strict=True)]
    assert len(rates) > 10
    assert sorted(rates)[len(rates) // 2] > 0.9 * peak(cpu)
