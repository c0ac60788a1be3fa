"""Which nodes of a graph a training step evaluates, and on how many images."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gluonface.core.graph import Graph, Level, Node
from gluonface.nn.deformable import Sampling
from gluonface.training.mode import Mode


@dataclass(frozen=True)
class Schedule:
    """The part of a graph that one shape of batch needs.

    Attributes:
        nodes: In execution order. In a non-deformable step, a `deform_conv` has no field input.
        image_counts: By node name, on how many of the batch's first images it runs.
        levels: The levels that run on at least one image.
        detached: The nodes whose input receives no gradient from them.
    """

    nodes: list[Node]
    image_counts: Counter[str]
    levels: list[Level]
    detached: set[str]


def schedule_nodes(graph: Graph, mode: Mode, image_counts: tuple[int, ...]) -> Schedule:
    """Level i runs on the first `image_counts[i]` images."""
    levels = {level: count for level, count in zip(graph.levels, image_counts, strict=True) if count}
    is_deformable = mode.sampling is not Sampling.NON_DEFORMABLE
    nodes = [
        replace(node, inputs=node.inputs[:1]) if node.op == "deform_conv" and not is_deformable else node
        for node in graph.nodes
    ]
    head_counts = _propagate_counts(nodes, ((level.head, count) for level, count in levels.items()))
    counts = head_counts | _propagate_counts(nodes, ((level.gate, count) for level, count in levels.items()))
    nodes = [node for node in nodes if counts[node.name]]
    gate_entries = {
        node.name for node in nodes if node.inputs and head_counts[node.inputs[0]] and not head_counts[node.name]
    }
    return Schedule(nodes, counts, list(levels), gate_entries if mode.detached_gate else set())


def _propagate_counts(nodes: Sequence[Node], outputs: Iterable[tuple[str, int]]) -> Counter[str]:
    """By node name, the largest image count among the `outputs` that depend on it."""
    counts = Counter(dict(outputs))
    for node in reversed(nodes):
        for name in node.inputs:
            counts[name] = max(counts[name], counts[node.name])
    return counts
