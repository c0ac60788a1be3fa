import json

import pytest
from click.testing import CliRunner
from PIL import Image
from skimage import data

from gluonface import FaceDetector
from gluonface.cli.main import main
from gluonface.data.holdout import is_held_out


def run_command(*arguments):
    return CliRunner().invoke(main, ["evaluate", "false-faces", *map(str, arguments)])


@pytest.fixture
def directories(tmp_path, portrait):
    """One directory with two portraits and a texture, and one with only a texture."""
    for name, pixels in {
        "mixed/a.png": portrait[::4, ::4],
        "mixed/nested/b.png": portrait,
        "mixed/c.png": data.brick(),
        "textures/d.png": data.brick(),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)
    return tmp_path / "mixed", tmp_path / "textures"


def test_counts_and_scores_match_face_detector(directories):
    mixed, textures = directories
    result = run_command(mixed, textures, "--json")
    assert result.exit_code == 0, result.output
    report, detector = json.loads(result.stdout), FaceDetector()
    assert report["threshold"] == detector.threshold
    assert (report["images"], report["flagged"], report["fraction"]) == (4, 2, 0.5)
    assert report["directories"] == {
        str(mixed): {"images": 3, "flagged": 2, "fraction": 2 / 3},
        str(textures): {"images": 1, "flagged": 0, "fraction": 0},
    }
    scores = [entry["score"] for entry in report["highest_scoring"]]
    assert scores == sorted(scores, reverse=True)
    expected = [detector.detect(entry["path"]).scores.max() for entry in report["highest_scoring"]]
    assert scores == pytest.approx(expected, abs=1e-4)


def test_threshold_and_top_options(directories):
    assert json.loads(run_command(*directories, "--threshold", 1, "--json").stdout)["flagged"] == 0
    text = run_command(*directories, "--top", 1).stdout
    assert "50.0%" in text
    assert text.count(".png") == 1


def test_nested_directories_count_an_image_once_in_the_total(directories):
    assert json.loads(run_command(directories[0], directories[0] / "nested", "--json").stdout)["images"] == 3


def test_unreadable_image_is_reported_and_not_counted(directories):
    (directories[1] / "broken.jpg").write_text("not an image")
    result = run_command(directories[1], "--json")
    assert result.exit_code == 1
    assert "broken.jpg" in result.stderr
    assert json.loads(result.stdout)["images"] == 1


def test_held_out_selects_by_file_name(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(40)]
    for path in paths:
        Image.new("RGB", (16, 16)).save(path)
    held_out_paths = list(filter(is_held_out, paths))
    assert json.loads(run_command(tmp_path, "--held-out", "--json").stdout)["images"] == len(held_out_paths) > 0
    for path in held_out_paths:
        path.unlink()
    result = run_command(tmp_path, "--held-out")
    assert result.exit_code == 1
    assert "--held-out selects no image" in result.stderr


def test_directory_without_images_is_an_error(tmp_path):
    (tmp_path / "clip.mp4").touch()
    result = run_command(tmp_path)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "contains no image files" in result.stderr
