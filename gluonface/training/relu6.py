"""Training ReLU6 layers as plain ReLU, which oneDNN runs in a fraction of the time.

ReLU commutes with scaling. So a layer can be shrunk until it never reaches 6, and its readers grown to match: the
network that is saved then has ReLU6, and computes what the trained one did.
"""

from collections.abc import Callable

import numpy as np

from gluonface.core.graph import Graph
from gluonface.core.tensor_file import Tensors

HEADROOM = 256
"""A saved layer reaches 6 only this many standard deviations above its mean. Channels outgrow frozen statistics."""


def rescale_for_relu6(graph: Graph, tensors: Tensors) -> Tensors:
    """Weights that were trained with ReLU, rescaled for ReLU6."""
    return _rescale_layers(graph, tensors, lambda gamma, beta: 6 / np.max(np.abs(beta) + HEADROOM * np.abs(gamma)))


def rescale_to_unit(graph: Graph, tensors: Tensors) -> Tensors:
    """The same ReLU network with its layers at the scale that the learning rates assume."""
    return _rescale_layers(graph, tensors, lambda gamma, _: 1 / np.sqrt(np.mean(gamma**2)))


def _rescale_layers(
    graph: Graph, tensors: Tensors, compute_factor: Callable[[np.ndarray, np.ndarray], float]
) -> Tensors:
    result = dict(tensors)
    nodes = {node.name: node for node in graph.nodes}
    for node in graph.nodes:
        if node.attributes.get("kind") == "relu6":
            gamma, beta = (nodes[node.inputs[0]].weights[role] for role in ("gamma", "beta"))
            factor = np.float32(compute_factor(tensors[gamma], tensors[beta]))
            result[gamma], result[beta] = tensors[gamma] * factor, tensors[beta] * factor
            for name in (reader.weights["weight"] for reader in graph.nodes if node.name in reader.inputs):
                result[name] = tensors[name] / factor
    return result
