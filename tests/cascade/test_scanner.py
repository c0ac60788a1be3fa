from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonface.cascade import scanner
from gluonface.cascade.finder import open_cascade
from gluonface.cascade.integral import SUMS, TILTED, compute_corners, compute_integral_images
from gluonface.cascade.model import Cascade
from gluonface.cascade.opencv_xml import read_opencv_xml, write_opencv_xml
from gluonface.cascade.scanner import Scanner
from gluonface.core.errors import InputError

SEEDS = st.integers(0, 2**32 - 1)


def make_random_cascade(rng, trees):
    """Three stages of three nodes, upright and tilted, each of which passes a large fraction of the windows."""
    width, height = rng.integers(8, 14, 2).tolist()
    sizes = np.repeat(rng.integers(1, 3, (9, 1, 2)), 3, 1)
    origins = rng.integers([2, 0], [width - 1, height - 3], (9, 3, 2))
    weights = np.array([[1, -1, 0], [1, -2, 1]], np.float32)[rng.integers(0, 2, 9)]
    jumps = rng.integers(1, np.tile([4, 3, 2], 3)[:, None] if trees else 2, (9, 2))
    return Cascade(
        width,
        height,
        np.concatenate([origins, sizes], 2).astype(np.int32),
        weights,
        rng.random(9) < 0.4,
        rng.normal(0, 0.01, 9).astype(np.float32),
        (rng.uniform(0.2, 1, (9, 2)) * [-1, 1]).astype(np.float32),
        jumps.astype(np.int32),
        np.array([3, 6, 9], np.int32),
        np.full(3, -0.3, np.float32),
        cumulative=bool(rng.integers(2)),
    )


def make_random_image(rng, largest):
    """Noise with a flat part, of any size from one pixel up."""
    image = rng.integers(0, 256, rng.integers(1, largest, 2), np.uint8)
    image[:15, :15] = 99
    return image


def count_passed_stages(cascade, window):
    """The plain reference: how many stages one window passes, or -1 if it lacks contrast."""
    inset, integrals = window[1:-1, 1:-1], compute_integral_images(window, tilted=True)
    if inset.std() <= 10:
        return -1
    total = 0
    for stage, nodes in enumerate(cascade.get_stage_ranges()):
        total, node = total * cascade.cumulative, nodes.start
        while node < nodes.stop:
            columns, rows = compute_corners(cascade.rectangles[node], cascade.tilted[node])
            sums = integrals[TILTED if cascade.tilted[node] else SUMS][rows, columns] @ [1, -1, -1, 1]
            side = int(sums @ cascade.weights[node] / (inset.size * inset.std()) >= cascade.thresholds[node])
            total, node = total + cascade.votes[node, side], node + cascade.jumps[node, side]
        if total < cascade.stage_thresholds[stage] - 1e-5:
            return stage
    return len(cascade.stage_ends)


@settings(max_examples=12)
@given(SEEDS, st.sampled_from([0, 1]))
def test_a_level_matches_the_reference_implementation(seed, level_index):
    rng = np.random.default_rng(seed)
    cascade, image = make_random_cascade(rng, trees=True), rng.integers(0, 256, (31, 77), np.uint8)
    image[:15, :15] = 99
    level = list(Scanner(cascade, scale_factor=2).iterate_levels(77, 31))[level_index]
    downscaled, expected = level.downscale(image), []
    for y in range(0, level.rows * level.step, level.step):
        x = 0
        while x + cascade.width <= level.width:
            passed = count_passed_stages(cascade, downscaled[y : y + cascade.height, x : x + cascade.width])
            expected += [[x, y]] * (passed == 3)
            x += level.step * (2 if passed == 0 else 1)
    assert Scanner(cascade).scan_level(downscaled, level)[0].tolist() == expected


@settings(max_examples=10)
@given(SEEDS)
def test_patches_match_the_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    cascade = make_random_cascade(rng, trees=True)
    patches = rng.integers(0, 256, (scanner.TILE_ROWS + 3, cascade.height, cascade.width), np.uint8)
    accepted = ~np.isnan(Scanner(cascade).score_patches(patches))
    assert accepted.tolist() == [count_passed_stages(cascade, patch) == 3 for patch in patches]


@given(SEEDS, st.sampled_from([1.05, 1.1, 1.25, 2.0]))
def test_random_exported_cascades_give_opencvs_windows(opencv_windows, tmp_path_factory, seed, scale_factor):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "random.xml"
    cascade, image = make_random_cascade(rng, trees=False), make_random_image(rng, 90)
    write_opencv_xml(cascade, path)
    found = Scanner(cascade, scale_factor=scale_factor).scan(image)
    assert sorted(found.boxes.tolist()) == opencv_windows(path, image, scale_factor)


@pytest.mark.parametrize("name", ["frontalface_default", "frontalface_alt2", "lefteye_2splits", "smile"])
def test_opencvs_cascades_give_opencvs_windows(opencv_directory, opencv_windows, gray, name):
    path = opencv_directory / f"haarcascade_{name}.xml"
    expected = opencv_windows(path, gray)
    assert len(expected) > 10
    assert sorted(Scanner(read_opencv_xml(path)).scan(gray).boxes.tolist()) == expected


def test_opencvs_legacy_layout_gives_opencvs_windows(opencv_directory, opencv_windows):
    path, plate = opencv_directory / "haarcascade_license_plate_rus_16stages.xml", np.full((90, 260), 70, np.uint8)
    plate[25:65, 40:220] = 230
    cv2.putText(plate, "A123BC 77", (44, 56), cv2.FONT_HERSHEY_SIMPLEX, 0.95, 20, 3)
    expected = opencv_windows(path, plate)
    assert expected
    assert sorted(Scanner(read_opencv_xml(path)).scan(plate).boxes.tolist()) == expected


def test_the_shipped_cascade_gives_the_same_windows_in_opencv(opencv_windows, gray, tmp_path):
    cascade = open_cascade("viola_jones")
    write_opencv_xml(cascade, tmp_path / "ours.xml")
    expected = opencv_windows(tmp_path / "ours.xml", gray)
    assert len(expected) > 10
    assert sorted(Scanner(cascade).scan(gray).boxes.tolist()) == expected


def test_threads_and_row_tiles_change_nothing(gray, monkeypatch):
    cascade = make_random_cascade(np.random.default_rng(1), trees=True)
    expected = Scanner(cascade).scan(gray)
    assert len(expected.boxes) > 100
    monkeypatch.setattr(scanner, "TILE_ROWS", 7)
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(Scanner(cascade, threads=3).scan, [gray] * 2):
            np.testing.assert_array_equal(found.boxes, expected.boxes)
            np.testing.assert_array_equal(found.margins, expected.margins)


@given(SEEDS, st.integers(3, 256), st.integers(0, 300), st.sampled_from([1, 2]))
def test_the_kernel_reads_only_inside_its_table(seed, side, spare_columns, step):
    rectangles = np.tile(np.array([0, 0, side, side], np.int32), (9, 3, 1))
    cascade = make_random_cascade(np.random.default_rng(seed), trees=False)
    cascade = replace(cascade, width=side, height=side, rectangles=rectangles, tilted=np.zeros(9, bool))
    margins = []

    def record_bounds(table, row_pitch, plan, sums):
        last_origin = (len(sums) - 1) * row_pitch + sums.shape[1] - 1
        margins.append((plan.offsets.min(), table.size - (last_origin + plan.offsets.max() + scanner.LANES)))
        margins.append((0, table.size - (last_origin + plan.inset_offsets.max() + scanner.LANES)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanner, "scan_rows", record_bounds)
        Scanner(cascade, scale_factor=2).scan(np.zeros((2 * side // step, 2 * side // step + spare_columns), np.uint8))
    assert np.min(margins) >= 0


@pytest.mark.parametrize("settings", [{"threads": 0}, {"scale_factor": 1}, {"scale_factor": float("nan")}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match="scale_factor above 1"):
        Scanner(Cascade.create_empty(24), **settings)
