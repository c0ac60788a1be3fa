"""The C runtime against the Python code that it mirrors, and under the sanitizers."""

import ctypes
import multiprocessing
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluonface import FaceDetector, InputError
from gluonface.compiler.artifact.targets import TARGETS
from gluonface.core.anchors import pyramid_cells
from gluonface.core.faces import Faces
from gluonface.core.model_file import DEFAULT_MODEL, ModelFile
from gluonface.inference.artifact import BGR, ArtifactFinder, Settings
from gluonface.inference.artifact_builder import prepare_sources
from gluonface.inference.decode import decode
from gluonface.inference.interfaces import HeadOutput
from gluonface.inference.search import TILE_SIDE, search
from tests.compiler.artifact.devices import (
    assert_same_faces,
    compile_c,
    printed_faces,
    require,
    require_library,
    run_example,
)

WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Werror")
SIZES = [(7, 300), (640, 480), (701, 523), (1100, 901), (TILE_SIDE + 127, 163), (330, TILE_SIDE + 1)]
"""Too thin; one pass; a face that both passes find; one that is too large for the first; tiles across, and down."""
DECODING = """
#include <stdlib.h>
#include "faces.h"
GLUONFACE_API size_t decode(size_t count, cell *cells, float *values, int width, int height, float threshold,
                            gluonface_face *faces) {
    face_list list = {0}, anchors = {0};
    faces_decode(&list, &anchors, &(head_output){count, cells, values}, width, height, threshold);
    for (size_t index = 0; index < list.count; index++) faces[index] = *face_at(&list, index);
    free(list.memory.data);
    free(anchors.memory.data);
    return list.count;
}
"""


@pytest.fixture(scope="module")
def finder(artifact):
    return ArtifactFinder(artifact("host"), threads=1, gate=True)


@pytest.fixture(scope="module")
def c_decode(tmp_path_factory):
    require("cc")
    folder = tmp_path_factory.mktemp("decoding")
    prepare_sources(ModelFile.load(DEFAULT_MODEL), TARGETS["host"], folder)
    (folder / "decoding.c").write_text(DECODING)
    compile_c(
        folder, "-shared", "-odecoding.so", "decoding.c", "decode.c", "blend.c", "grid.c", "overlaps.c", "buffer.c"
    )
    function, array = ctypes.CDLL(folder / "decoding.so").decode, np.ctypeslib.ndpointer(flags="C")
    function.argtypes = ctypes.c_size_t, array, array, ctypes.c_int, ctypes.c_int, ctypes.c_float, array
    return function


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([0, 0.3, 0.9, 1]), st.floats(0.1, 6), st.integers(0))
def test_decoding_and_suppression_equal_pythons(c_decode, width, height, threshold, spread, seed):
    random, cells = np.random.default_rng(seed), pyramid_cells(height, width, (8, 32, 128))
    values = random.normal(0, spread, (len(cells), 3, 15)).astype(np.float32)
    values[..., 0] = random.choice([-200, -3, 0, 0.5, 1, 3, 200], values.shape[:2])  # many ties
    rows = np.empty((values.size // 15, 15), np.float32)
    rows = rows[: c_decode(len(cells), cells, values, width, height, threshold, rows)]
    found = Faces(rows[:, :4], rows[:, 4], rows[:, 5:].reshape(-1, 5, 2))
    assert_same_faces(found, decode(HeadOutput(cells, values), width, height, threshold), pixels=0.01)


@pytest.mark.parametrize(("width", "height"), SIZES)
@pytest.mark.parametrize("threshold", [0.1, 0.5])
def test_the_search_at_all_sizes_equals_pythons(finder, detector, photo, portrait, width, height, threshold):
    image, side = np.tile(photo, (height // 163 + 1, width // 301 + 1, 1))[:height, :width].copy(), min(width, height)
    image[:side, :side] = cv2.resize(portrait[50:190, 155:295], (side, side))
    expected = search(detector.finder, image, threshold)
    assert len(expected) or side < 8
    assert_same_faces(finder.detect(image, Settings(threshold, gate=True)), expected)


def test_bgr_rows_with_padding_give_the_same_faces(artifact, detector, photo, portrait):
    image = portrait.copy()
    image[-163:, :301] = photo
    padded = np.pad(image[..., ::-1], [(0, 0), (3, 8), (0, 0)], constant_values=255)[:, 3:-8]
    found = ArtifactFinder(artifact("host"), 3, True).detect(padded, Settings(0.3, gate=True), BGR)
    assert_same_faces(found, search(detector.finder, image, 0.3))


def test_the_gate_can_be_turned_off_and_no_face_is_lost_to_a_short_array(artifact, photo, monkeypatch):
    monkeypatch.setattr("gluonface.inference.artifact.FIRST_CAPACITY", 2)
    found, expected = (FaceDetector(model, threshold=0, gate=False) for model in (artifact("host"), DEFAULT_MODEL))
    gated = FaceDetector(artifact("host"), threshold=0).detect(photo)
    assert len(found.detect(photo)) == pytest.approx(len(expected.detect(photo)), rel=0.01)
    assert len(found.detect(photo)) > len(gated) > 2


def test_threads_may_share_a_finder(artifact, photo):
    detector, images = FaceDetector(artifact("host"), threads=2), [photo[:, start:] for start in range(0, 160, 10)]
    with ThreadPoolExecutor(4) as pool:
        for found, image in zip(pool.map(detector.detect, images), images, strict=True):
            assert_same_faces(found, detector.detect(image), pixels=0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_used_finder_works_after_fork(artifact, photo, photo_faces):
    detector = FaceDetector(artifact("host"), threads=2)
    detector.detect(photo)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same_faces(detector.detect(photo), photo_faces), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_gpu_finder_refuses_to_run_after_fork(artifact, photo, monkeypatch):
    require_library("libOpenCL.so.1")
    detector = FaceDetector(artifact("host-opencl"))
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(InputError, match="with spawn"):
        detector.detect(photo)


@pytest.mark.parametrize("target", ["host", "host-opencl"])
def test_the_sanitizers_find_nothing(target, photo, photo_faces, tmp_path):
    require("cc")
    environment = dict(os.environ)
    if target == "host-opencl":
        require_library("libOpenCL.so.1")
        environment["ASAN_OPTIONS"] = "detect_leaks=0:use_sigaltstack=0"  # drivers keep memory until the process ends
    inputs = prepare_sources(ModelFile.load(DEFAULT_MODEL), TARGETS[target], tmp_path)
    checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-D_DEFAULT_SOURCE", *WARNINGS
    compile_c(tmp_path, *checks, "-I.", "-omisuse", Path(__file__).with_name("misuse.c"), *inputs)
    photo.tofile(tmp_path / "pixels")
    command = [tmp_path / "misuse", tmp_path / "pixels", str(photo.shape[1]), str(photo.shape[0])]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout) == (0, f"{len(photo_faces)}\n"), run.stderr


def test_the_example_prints_faces_and_times(artifact, photo, photo_faces, tmp_path):
    run = run_example(artifact("host"), photo, tmp_path, threads=2, runs=3)
    assert_same_faces(printed_faces(run), photo_faces)
    assert "ms, of 3 runs" in run.stderr


@pytest.mark.parametrize(
    ("header", "code"),
    [
        (b"P6\n# made by an editor\n8 8\n255\n", 0),
        (b"P6\r\n8 8 # size\r\n255\n", 0),
        (b"P6 8 9 255\n", 1),
        (b"P6 8 8 65535\n", 1),
        (b"P6 99999999999999999999 8 255\n", 1),
        (b"\xff\xd8\xff", 1),
    ],
)
def test_the_example_reads_only_whole_ppm_files(artifact, header, code, tmp_path):
    (tmp_path / "image").write_bytes(header + bytes(8 * 8 * 3))
    run = subprocess.run([artifact("host") / "example", tmp_path / "image"], capture_output=True, check=False)
    assert (run.returncode, b"binary PPM" in run.stderr) == (code, bool(code))
