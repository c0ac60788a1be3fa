import math

import numpy as np
import pytest

mx = pytest.importorskip("mxnet")

from gluonface.data.targets import Targets
from gluonface.training.losses import Counts, compute_gate_loss, compute_paper_losses, compute_quality_losses

ANCHORS = np.tile(np.float32([50, 50, 20]), (6, 1))
NO_POINTS = np.full((5, 2), np.nan)


@pytest.fixture(params=["mxnet", "torch"])
def F(request):
    if request.param == "mxnet":
        return mx.nd
    pytest.importorskip("torch")
    from gluonface.training.engines.torch import operators

    return operators


def make_targets(boxes, landmarks, negative_weights, gate_negative_weights=(0, 1)):
    boxes, landmarks = np.float32(boxes).reshape(-1, 4), np.float32(landmarks).reshape(-1, 5, 2)
    return Targets(np.arange(len(boxes)), boxes, landmarks, np.uint8(negative_weights), np.uint8(gate_negative_weights))


def make_values(F, logits=0):
    values = np.zeros((6, 15), np.float32)
    values[:, 0] = logits
    return F.array(values, None, "float32")


def convert_to_numbers(losses):
    return {name: loss.asscalar() if isinstance(loss, mx.nd.NDArray) else loss.item() for name, loss in losses.items()}


def test_equation_1_on_a_worked_example(F):
    values = make_values(F, [math.log(3), 0, math.log(3), 0, 9, 9])
    # The first face lies 1 pixel right of its anchor: 1 / 20 / 0.1 = 0.5, and smooth L1 gives 0.125. The second is e
    # times as high: 1 / 0.2 = 5 gives 4.5. Only the first has landmarks, each 4 pixels low: 2 gives 1.5.
    boxes = [[41, 40, 61, 60], [40, 50 - 10 * math.e, 60, 50 + 10 * math.e]]
    targets = make_targets(boxes, [[[50, 54]] * 5, NO_POINTS], [0, 0, 1, 1, 0, 0])
    assert convert_to_numbers(compute_paper_losses(F, values, ANCHORS, targets, Counts.of(targets))) == pytest.approx(
        {
            "class": -(math.log(3 / 4) + math.log(1 / 2) + math.log(1 / 4) + math.log(1 / 2)) / 4,
            "box": 0.25 * (0.125 + 4.5) / 2,
            "landmark": 0.1 * 5 * 1.5 / 2,
        },
        rel=1e-5,
    )


def test_the_quality_losses_on_a_worked_example(F):
    # The anchor covers half of its face, and their centres are 10 apart in a 40×20 enclosure.
    targets = make_targets([[40, 40, 80, 60]], [NO_POINTS], [0, 10, 0, 0, 0, 0])
    losses = compute_quality_losses(F, make_values(F), ANCHORS, targets, Counts(100, 0, 0))
    assert convert_to_numbers(losses) == pytest.approx(
        {"class": math.log(2) * (0.15**2 + 10 * 0.5**2) / 100, "box": 0.9 * (0.5 + 100 / 2000) / 100, "landmark": 0},
        rel=1e-5,
    )


@pytest.mark.parametrize("weight", [1, 10])
def test_the_gate_is_pushed_up_at_a_face_and_down_elsewhere(weight):
    targets = make_targets([[40, 40, 60, 60]], [NO_POINTS], [0] * 6, [0, weight])
    gates = mx.nd.zeros(2)
    gates.attach_grad()
    with mx.autograd.record():
        loss = compute_gate_loss(mx.nd, gates, targets, Counts.of(targets))
    loss.backward()
    at_face, elsewhere = gates.grad.asnumpy()
    assert at_face < 0
    assert elsewhere == pytest.approx(-weight * at_face)


def test_a_batch_without_faces(F):
    targets = make_targets([], [], [1] * 6)
    losses = compute_quality_losses(F, make_values(F, [0, -8, -8, -8, -8, -8]), ANCHORS, targets, Counts.of(targets))
    assert convert_to_numbers(losses) == pytest.approx({"class": math.log(2) * 0.5**2 / 40})
    targets = make_targets([], [], [0] * 6)
    losses = compute_paper_losses(F, make_values(F), ANCHORS, targets, Counts.of(targets))
    assert convert_to_numbers(losses) == {"class": 0}
