"""Packing weights in the order in which the kernels read them."""

from dataclasses import replace

import numpy as np

from gluonface.compiler.network import Op
from gluonface.compiler.stages import WINOGRAD_POINTS, Kernel, Layer, Layout

WINOGRAD_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
"""The weight transform of F(4, 3) at the points 0, 1, -1, 2, -2 and infinity."""
STRIDED_G = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1]])
"""The weight transform of the "strided" kernel."""
NEGLIGIBLE = 1e-18
"""Smaller weights, as training leaves them in dead channels, become 0: subnormal products are slow on many CPUs."""


def pack_stage(kernel: Kernel, ops: tuple[Op, ...], lanes: int, blob: np.ndarray) -> None:
    """Write the weights of a chain's operations at the start of the float32 `blob`."""
    for index, (layer, op) in enumerate(zip(kernel.layers, ops, strict=True)):
        weight = op.weight
        if layer.shares_matrix:
            weight, layer = np.broadcast_to(op.scale, op.channels), replace(layer, terms=1, panel=lanes)
        elif op.kind in ("conv", "deform"):
            weight = weight.transpose(0, 2, 3, 1)
            if kernel.family == "cells" and index == 0:
                weight = _spread(weight, kernel.sources)
            elif kernel.family == "strided":
                weight = np.einsum("iy,jx,oyxc->oijc", STRIDED_G, STRIDED_G, _spread(weight, kernel.sources))
            elif kernel.family == "gate" and index == len(ops) - 1:
                weight = _spread(weight, (kernel.layers[-2].result,))
        if layer.terms:
            _write_panels(weight[None], op.bias, layer, blob[layer.weights :])


def pack_shared_matrices(kernel: Kernel, weight: np.ndarray, blob: np.ndarray) -> None:
    """Write an (out, in, 3, 3) weight at the start of `blob`: as 36 matrices for Winograd's method, or else as one."""
    matrices = _spread(weight.transpose(0, 2, 3, 1), kernel.sources)[None]
    if kernel.family == "winograd":
        points = np.einsum("jx,ioxc->ijoc", WINOGRAD_G, np.einsum("iy,oyxc->ioxc", WINOGRAD_G, matrices[0]))
        matrices = points.reshape(WINOGRAD_POINTS, -1)
    _write_panels(matrices, np.zeros(len(weight)), kernel.layers[0], blob)


def _spread(weight: np.ndarray, sources: tuple[Layout, ...]) -> np.ndarray:
    """Put zeros in the last axis where the parts of the input have spare lanes."""
    stored = np.concatenate([np.arange(part.depth) < part.channels for part in sources])
    spread = np.zeros((*weight.shape[:-1], len(stored)), np.float32)
    spread[..., stored] = weight
    return spread


def _write_panels(weights: np.ndarray, bias: np.ndarray, layer: Layer, blob: np.ndarray) -> None:
    """Write N matrices from (N, channels, terms...) weights and a (channels,) bias."""
    rows = np.zeros((len(weights), layer.result.depth, layer.terms + 1), np.float32)
    rows[:, : len(bias), 0] = bias
    rows[:, : len(bias), 1:] = weights.reshape(len(weights), len(bias), layer.terms)
    rows[np.abs(rows) < NEGLIGIBLE] = 0
    blob[: rows.size] = rows.reshape(-1, layer.panel, layer.terms + 1).transpose(0, 2, 1).ravel()
