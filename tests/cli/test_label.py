import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import ExifTags, Image

from gluonface.cli.main import main
from gluonface.core.images import read_image
from gluonface.data.json_lines import read_json_lines
from gluonface.inference import finders
from tests.squares import SquareFinder, face_pixels, faces_at, scene

BOX = (20, 40, 60, 90)
IMAGE = scene(200, 120, BOX)


def run_command(directory, output, *options):
    return CliRunner().invoke(main, ["label", str(directory), "--output", str(output), *options])


@pytest.fixture
def teacher(monkeypatch):
    finder = SquareFinder()
    monkeypatch.setattr(finders, "open_finder", lambda **_: finder)
    return finder


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "photos" / "nested").mkdir(parents=True)
    Image.fromarray(IMAGE).save(tmp_path / "photos" / "nested" / "a.png")
    return tmp_path / "photos"


@pytest.mark.parametrize("output_name", ["labels.jsonl", "other/labels.jsonl.gz", "photos/labels.jsonl"])
def test_reader_loads_the_output(teacher, directory, tmp_path, output_name):
    Image.fromarray(scene(30, 30)).save(directory / "without faces é.png")
    result = run_command(directory, tmp_path / output_name, "--source", "mine")
    assert (result.exit_code, result.stdout) == (0, ""), result.output
    sample, empty_sample = read_json_lines(tmp_path / output_name, source="mine")
    assert sample.path.samefile(directory / "nested" / "a.png")
    np.testing.assert_allclose(sample.boxes, [BOX], atol=1)
    np.testing.assert_allclose(sample.landmarks, faces_at(BOX).landmarks, atol=1)
    assert len(empty_sample.boxes) == 0


@pytest.mark.parametrize(
    ("score", "options", "expected_kinds"),
    [
        (0.9, [], ["face"]),
        (0.3, [], ["ignore"]),
        (0.1, [], []),
        (0.9, ["--face-threshold", "0.95"], ["ignore"]),
        (0.1, ["--ignore-threshold", "0.05"], ["ignore"]),
        (0.9, ["--no-faces"], ["hard_negative"]),
        (0.3, ["--no-faces"], ["hard_negative"]),
    ],
)
def test_score_selects_the_box_kind(teacher, directory, tmp_path, score, options, expected_kinds):
    teacher.score = score
    result = run_command(directory, tmp_path / "labels.jsonl", *options)
    record = json.loads((tmp_path / "labels.jsonl").read_text())
    assert [box["kind"] for box in record["boxes"]] == expected_kinds
    assert all(("landmarks" in box) == (box["kind"] == "face") for box in record["boxes"])
    assert (record["source"], record["labelled_by"]) == ("photos", "pyramidkey_mnetv2_100")
    assert ("may be real faces" in result.stderr) == (score == 0.9 and "--no-faces" in options)


@pytest.mark.parametrize(
    ("orientation", "stored_pixels"),
    [(2, IMAGE[:, ::-1]), (3, np.rot90(IMAGE, 2)), (6, np.rot90(IMAGE)), (8, np.rot90(IMAGE, -1))],
)
def test_labels_of_a_rotated_jpeg_refer_to_the_upright_image(teacher, tmp_path, orientation, stored_pixels):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(stored_pixels).save(tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0)
    run_command(tmp_path, tmp_path / "labels.jsonl")
    (sample,) = read_json_lines(tmp_path / "labels.jsonl")
    assert sample.size == (200, 120)
    np.testing.assert_allclose(sample.boxes, [BOX], atol=1)
    left, top, right, bottom = sample.boxes[0].round().astype(int)
    assert (face_pixels(read_image(sample.path))[top:bottom, left:right] > 0).mean() > 0.9


def test_unreadable_image_is_reported_and_the_others_are_written(teacher, directory, tmp_path):
    (directory / "broken.jpg").write_text("not an image")
    result = run_command(directory, tmp_path / "labels.jsonl")
    assert result.exit_code == 1
    assert "broken.jpg" in result.stderr
    assert [sample.path.name for sample in read_json_lines(tmp_path / "labels.jsonl")] == ["a.png"]


def test_no_file_is_written_if_no_image_is_readable(teacher, directory, tmp_path):
    (directory / "nested" / "a.png").write_text("not an image")
    assert run_command(directory, tmp_path / "labels.jsonl").exit_code == 1
    assert list(tmp_path.iterdir()) == [directory]


def test_no_file_is_written_after_an_interrupt(teacher, directory, tmp_path):
    def raise_interrupt(image, threshold):
        raise KeyboardInterrupt

    teacher.find = raise_interrupt
    assert run_command(directory, tmp_path / "labels.jsonl").exit_code == 1
    assert list(tmp_path.iterdir()) == [directory]


@pytest.mark.parametrize(
    ("output_name", "options", "message"),
    [
        ("nested/a.png", [], "must end in .jsonl"),
        ("existing.jsonl", [], "already exists"),
        ("new.jsonl", ["--ignore-threshold", "0.9"], "exceeds --face-threshold"),
        ("new.jsonl", ["--scale", "0"], "--scale"),
    ],
)
def test_usage_error_modifies_no_file(directory, output_name, options, message):
    def read_files():
        return {path: path.read_bytes() for path in directory.rglob("*.*")}

    (directory / "existing.jsonl").write_text("labels")
    expected = read_files()
    result = run_command(directory, directory / output_name, *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert read_files() == expected


def test_shipped_model_labels_the_portrait(tmp_path, portrait):
    Image.fromarray(portrait).save(tmp_path / "a.png")
    assert run_command(tmp_path, tmp_path / "labels.jsonl", "--model", "pyramidkey_mnetv2_025").exit_code == 0
    (sample,) = read_json_lines(tmp_path / "labels.jsonl")
    (landmarks,) = sample.landmarks[~sample.ignored]
    np.testing.assert_allclose(landmarks.mean(0), (225, 120), atol=15)
    assert json.loads((tmp_path / "labels.jsonl").read_text())["labelled_by"] == "pyramidkey_mnetv2_025"
