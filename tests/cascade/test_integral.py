import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gluonface.cascade.integral import SQUARES, SUMS, TILTED, compute_corners, compute_integral_images

IMAGE = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)


def sum_rectangle(integral, rectangle, tilted=False):
    columns, rows = compute_corners(np.array(rectangle), tilted)
    return integral[rows, columns] @ np.array([1, -1, -1, 1])


def test_the_worked_example_of_the_slides():
    image = np.array([[0, 1, 1, 1], [1, 2, 2, 3], [1, 2, 1, 1], [1, 3, 1, 0]], np.uint8)
    integral = compute_integral_images(image)[SUMS]
    assert integral[1:, 1:].tolist() == [[0, 1, 2, 3], [1, 4, 7, 11], [2, 7, 11, 16], [3, 11, 16, 21]]
    assert not integral[0].any() and not integral[:, 0].any()


@given(st.integers(0, 20), st.integers(0, 15), st.integers(0, 20), st.integers(0, 15))
def test_four_corners_give_a_rectangles_sum(x, y, width, height):
    integrals, pixels = compute_integral_images(IMAGE), IMAGE[y : y + height, x : x + width].astype(int)
    assert sum_rectangle(integrals[SUMS], [x, y, width, height]) == pixels.sum()
    assert sum_rectangle(integrals[SQUARES], [x, y, width, height]) == (pixels**2).sum()


@given(st.integers(10, 30), st.integers(0, 10), st.integers(1, 10), st.integers(1, 10))
def test_four_corners_give_a_tilted_rectangles_sum(x, y, width, height):
    rows, columns = np.indices(IMAGE.shape)
    along, across = (rows - y) + (columns - x + 1), (rows - y) - (columns - x + 1)
    inside = (along >= 0) & (along < 2 * width) & (across >= 0) & (across < 2 * height)
    integral = compute_integral_images(IMAGE, tilted=True)[TILTED]
    assert sum_rectangle(integral, [x, y, width, height], True) == IMAGE[inside].sum()


def test_overflow_cancels_within_a_window():
    squares = compute_integral_images(np.full((400, 400), 255, np.uint8))[SQUARES]
    assert sum_rectangle(squares, [370, 370, 24, 24]) % 2**32 == 24 * 24 * 255**2
