"""Grouping operations into chains, each of which runs as one kernel with its inner results in scratch memory."""

from dataclasses import dataclass
from typing import Literal

from gluonface.compiler.cpu_passes import NARROW
from gluonface.compiler.network import Network, Op
from gluonface.compiler.sparsity import Need

Family = Literal["band", "cells", "gate", "pool", "stem", "strided", "winograd"]
WINOGRAD_WEIGHTS = 256 * 128
"""Above this many channel pairs, the fourfold weights of Winograd's method cost more than it saves."""
MAX_STRIDED_SHIFT = 4
"""A coarser map has too few cells to amortise the "strided" kernel's larger weights."""


@dataclass(frozen=True)
class Chain:
    """Operations of which each reads the one before it, and is its only reader.

    Attributes:
        family: "band" runs dense pointwise and depthwise operations over a rectangle; "cells" is any convolution,
            cell by cell; "gate" is pointwise convolutions and a 3×3 one to one channel; "pool" is the global mean;
            "stem" is the image and two 3×3 convolutions of stride 2; "strided" is one such convolution over 2×2
            tiles; "winograd" is a 3×3 convolution of stride 1 over 4×4 tiles.
        need: Where the chain runs, or None for everywhere.
    """

    family: Family
    ops: tuple[Op, ...]
    need: Need | None


def find_chains(network: Network, needs: dict[str, Need]) -> list[Chain]:
    """The chains in an order that can be run, the dense ones first. Concatenations are in none."""
    uses = network.uses()
    windows = [op for op in network.ops.values() if _is_window(op) or _is_gate_output(op)]
    before_window = {op.inputs[0] for op in windows if uses[op.inputs[0]] == 1}
    chains: dict[str, Chain] = {}
    for op in network.ops.values():
        if op.kind == "concat":
            continue
        need = needs.get(op.name)
        last = chains.get(op.inputs[0]) if op.inputs and uses[op.inputs[0]] == 1 else None
        family = _get_extended_family(last, op, op.name in before_window) if last and last.need == need else None
        if family:
            chains[op.name] = Chain(family, (*chains.pop(op.inputs[0]).ops, op), need)
        else:
            chains[op.name] = Chain(_family(op, network, need), (op,), need)
    return sorted(chains.values(), key=lambda chain: chain.need.shift if chain.need else -1)


def _is_window(op: Op) -> bool:
    return op.kind in ("depthwise", "max_pool")


def _is_3x3_convolution(op: Op, stride: int) -> bool:
    return (op.kind, op.kernel, op.stride) == ("conv", 3, stride)


def _is_gate_output(op: Op) -> bool:
    return _is_3x3_convolution(op, 1) and op.channels == 1 and not op.operand


def _is_wide_map(op: Op) -> bool:
    return op.kind != "concat" and op.channels > NARROW


def _family(op: Op, network: Network, need: Need | None) -> Family:
    if op.kind == "global_pool":
        return "pool"
    is_small = op.weight.size <= 9 * WINOGRAD_WEIGHTS
    if _is_3x3_convolution(op, 1):
        return "winograd" if is_small else "cells"
    if (
        _is_3x3_convolution(op, 2)
        and _is_wide_map(network.ops[op.inputs[0]])
        and is_small
        and op.shift <= MAX_STRIDED_SHIFT
    ):
        return "strided"
    if op.kind == "deform" or need:
        return "cells"
    if op.kind == "conv" and (not op.is_pointwise or network.ops[op.inputs[0]].kind == "concat"):
        return "cells"
    return "band"


def _get_extended_family(chain: Chain, op: Op, feeds_window: bool) -> Family | None:
    """The family of the kernel that runs `chain` and then `op`, or None if there is no such kernel."""
    if chain.family == "band":
        first, *others = *chain.ops, op
        is_strided_pair = len(others) == 2 and all(_is_3x3_convolution(other, 2) for other in others)
        if first.kind == "input" and is_strided_pair:
            return "stem"
        if _is_gate_output(op) and all(member.is_pointwise for member in chain.ops):
            return "gate"
    return chain.family if _extends(chain, op, feeds_window) else None


def _extends(chain: Chain, op: Op, feeds_window: bool) -> bool:
    first, last = chain.ops[0], chain.ops[-1]
    if chain.family == "cells":
        return op.is_pointwise and not feeds_window
    if chain.family != "band":
        return False
    if first.kind == "input" and (op.operand or op.kind not in ("conv", "depthwise")):
        return False
    if last.kind == "input":
        return True
    has_window = any(_is_window(member) for member in chain.ops)
    if _is_window(op):
        return not has_window
    if op.is_pointwise or op.kind == "elementwise":
        return not has_window or (_is_window(last) and not feeds_window)
    return False
