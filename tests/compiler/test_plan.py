"""What is fused, what is sparse and what shares memory. tests/compiler/kernels shows that the results are right."""

import pytest

from gluonface.compiler.memory import assign_slots
from gluonface.compiler.passes import fuse
from gluonface.compiler.plan import make_plan
from gluonface.compiler.stages import Stage
from gluonface.compiler.targets import CPUS
from tests.graphs import GraphBuilder, small_pyramid


def stages(model):
    return [step for step in make_plan(model, CPUS["avx2"]).steps if isinstance(step, Stage)]


def get_split_stages(radius):
    """The family, radius and tile of the two stages that share the cells of a 3×3 convolution."""
    return [("winograd", radius, 4), ("cells", radius, 1)]


def test_an_inverted_residual_block_is_three_operations_in_one_kernel():
    net = GraphBuilder()
    block = net.bottleneck(net.conv(net.image, 16, 3), 96, 16)
    net.level(block, block)
    kernel = next(stage.kernel for stage in stages(net.model()) if stage.name == block)
    assert [(layer.kind, layer.activation, layer.combine) for layer in kernel.layers] == [
        ("conv", "relu6", ""),
        ("depthwise", "relu6", ""),
        ("conv", "", "add"),
    ]


def test_a_result_with_two_readers_absorbs_neither():
    net = GraphBuilder()
    shared = net.conv(net.image, 8)
    net.level(shared, net.activate(net.norm(shared)))
    ops = fuse(net.model().graph, net.tensors).ops
    assert ops[shared].activation == ""
    assert [op.activation for op in ops.values() if op.kind == "elementwise"] == ["relu"]


@pytest.mark.parametrize(("max_offset", "reach"), [(1.0, 2), (2.5, 4)])
def test_each_layer_of_the_head_runs_only_as_far_out_as_the_next_one_reads(max_offset, reach):
    finest = [stage for stage in stages(small_pyramid(0, max_offset)) if stage.region and stage.region.shift == 1]
    assert [(stage.kernel.family, stage.region.radius, stage.region.tile) for stage in finest] == [
        ("cells", reach + 4, 2),
        ("cells", reach + 4, 1),
        *[stage for margin in (3, 2, 1) for stage in get_split_stages(reach + margin)],
        ("cells", reach, 1),
        *get_split_stages(reach),
        *get_split_stages(0),
        ("cells", 0, 1),
    ]


def test_the_plan_depends_on_structure_but_not_on_weights():
    cases = (0, 1.0, "avx2"), (1, 1.0, "avx2"), (0, 2.0, "avx2"), (0, 1.0, "neon")
    base, retrained, *others = [repr(make_plan(small_pyramid(seed, reach), CPUS[cpu])) for seed, reach, cpu in cases]
    assert base == retrained
    assert base not in others


def test_maps_share_memory():
    plan = make_plan(small_pyramid(), CPUS["avx2"])
    slots = assign_slots(plan)
    assert sorted(name for slot in slots for name in slot) == sorted(plan.maps)
    assert len(slots) < len(plan.maps) / 3
