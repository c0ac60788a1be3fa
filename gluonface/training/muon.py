"""Muon (Jordan et al. 2024) for the dense convolutions and Adam for the rest, as one MXNet optimizer."""

import math
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import mxnet as mx
import numpy as np
from mxnet import nd

from gluonface.training.array_views import edit_array, view

MOMENTUM = 0.9
VARIANCE_DECAY = 0.99
ADAM_RATE = 0.45
"""Adam's rate as a multiple of Muon's."""
ADAM_EPSILON = 1e-8


def orthogonalize_matrix(matrix: np.ndarray) -> np.ndarray:
    """The matrix with every singular value that is not negligible brought near 1, by Newton-Schulz steps.

    The steps run on the Gram matrix of the shorter side, so that the longer one is multiplied only twice.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    x = matrix / (np.linalg.norm(matrix) + 1e-12)
    gram, identity = x @ x.T, np.eye(len(x), dtype=x.dtype)
    total = factor = _compute_newton_schulz_factor(gram, identity)
    for _ in range(4):
        gram = factor @ gram @ factor
        factor = _compute_newton_schulz_factor(gram, identity)
        total = factor @ total
    return total @ x


def _compute_newton_schulz_factor(gram: np.ndarray, identity: np.ndarray) -> np.ndarray:
    return 3.4445 * identity - 4.775 * gram + 2.0315 * (gram @ gram)


class Muon(mx.optimizer.Optimizer):
    """A step rotates each weight named in `matrices` by the learning rate, in radians, and keeps its norm.

    A normalisation makes such a weight's size meaningless, so fresh, pretrained and pruned weights all learn at the
    stated rate, and none needs weight decay.

    `has_static_memory` promises that the weights and gradients are CPU arrays that no MXNet operator reallocates.
    NumPy views of them are then kept between steps, which halves the time of a small network's update.
    """

    def __init__(self, matrices: set[str], has_static_memory: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self._matrices = matrices
        self._has_static_memory = has_static_memory
        self._views: dict[int, tuple[nd.NDArray, np.ndarray]] = {}
        self.aggregate_num = sys.maxsize  # the trainer then passes all weights in one call

    def _is_matrix(self, index: int) -> bool:
        return self.param_dict[index].name in self._matrices

    def create_state(self, index: int, weight: nd.NDArray) -> tuple[nd.NDArray, ...]:
        return tuple(nd.zeros_like(weight) for _ in range(1 if self._is_matrix(index) else 2))

    def update_multi_precision(
        self, indices: Sequence[int], weights: Sequence[nd.NDArray], grads: Sequence[nd.NDArray], states: Sequence[Any]
    ) -> None:
        self._update_count(list(indices))
        nd.waitall()
        rates = self._get_lrs(indices)
        for index, rate, weight, grad, state in zip(indices, rates, weights, grads, states, strict=True):
            with ExitStack() as stack:
                if self._has_static_memory:
                    gradient, values, *buffers = map(self._get_view, (grad, weight, *state))
                else:
                    gradient = grad.asnumpy()
                    values, *buffers = (stack.enter_context(edit_array(array)) for array in (weight, *state))
                if self._is_matrix(index):
                    _rotate_weight(values, gradient, buffers[0], rate)
                else:
                    _apply_adam(values, gradient, buffers, ADAM_RATE * rate, self._index_update_count[index])

    def _get_view(self, array: nd.NDArray) -> np.ndarray:
        if id(array) not in self._views:
            self._views[id(array)] = array, view(array)  # the reference keeps the id and the memory in use
        return self._views[id(array)][1]


def _apply_adam(weight: np.ndarray, gradient: np.ndarray, moments: list[np.ndarray], rate: float, step: int) -> None:
    mean, variance = moments
    mean += (1 - MOMENTUM) * (gradient - mean)
    variance += (1 - VARIANCE_DECAY) * (gradient * gradient - variance)
    unbiased_rate = rate * math.sqrt(1 - VARIANCE_DECAY**step) / (1 - MOMENTUM**step)
    weight -= unbiased_rate * mean / (np.sqrt(variance) + ADAM_EPSILON)


def _rotate_weight(weight: np.ndarray, gradient: np.ndarray, velocity: np.ndarray, angle: float) -> None:
    velocity *= MOMENTUM
    if not gradient.any():  # or a fading velocity, made unit size, would rotate a seldom used level for 200 more steps
        return
    velocity += gradient
    direction = orthogonalize_matrix((gradient + MOMENTUM * velocity).reshape(len(weight), -1)).reshape(weight.shape)
    norm = np.linalg.norm(weight)
    direction *= angle * norm / (np.linalg.norm(direction) + 1e-12)
    weight -= direction
    weight *= norm / (np.linalg.norm(weight) + 1e-12)
