import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from gluonface.cascade.finder import open_cascade
from gluonface.cascade.model import load_cascade
from gluonface.cascade.scanner import Scanner
from gluonface.cli.main import main

QUICK = ["--positives", 400, "--negatives", 400, "--feature-share", 0.01, "--round-patches", 256, "--max-stumps", 40]


def texture(rng, side):
    return cv2.resize(rng.integers(0, 256, (side // 4, side // 4), np.uint8), (side, side))


def toy_face(rng):
    """Two eyes and a mouth, faint enough under the texture to need several stumps."""
    face = texture(rng, 36) // 2 + 100
    face[10:16, 8:15] -= 35
    face[10:16, 21:28] -= 35
    face[23:27, 12:24] -= 35
    return face


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("cascade"), np.random.default_rng(0)
    for name, images in {
        "faces": [toy_face(rng) for _ in range(300)],
        "backgrounds": [texture(rng, 160) for _ in range(3)],
    }.items():
        (root / name).mkdir()
        for index, image in enumerate(images):
            Image.fromarray(image).save(root / name / f"{index}.png")
    return ["--faces", root / "faces", "--backgrounds", root / "backgrounds"]


def run(*arguments):
    return CliRunner().invoke(main, ["cascade", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(folders, tmp_path_factory):
    output = tmp_path_factory.mktemp("trained") / "toy.safetensors"
    result = run("train", *folders, *QUICK, "--max-stages", 3, "--output", output)
    assert result.exit_code == 0, result.stderr
    assert result.stdout == f"{output}\n" and "Stage 3:" in result.stderr
    return output


def test_stages_meet_their_rates_and_the_cascade_works_on_new_patches(trained):
    cascade, rng = load_cascade(trained), np.random.default_rng(1)
    assert len(cascade.training["stages"]) == 3
    for stage in cascade.training["stages"]:
        assert stage["detection_rate"] >= 0.995 and stage["false_positive_rate"] <= 0.5
    faces = np.array([cv2.resize(toy_face(rng)[2:-2, 2:-2], (24, 24)) for _ in range(200)])
    others = np.array([texture(rng, 24) for _ in range(200)])
    assert np.isfinite(Scanner(cascade).score_patches(faces)).mean() > 0.85
    assert np.isfinite(Scanner(cascade).score_patches(others)).mean() < 0.25
    assert Image.open(f"{trained}.png").width > 500


def test_a_resumed_run_equals_an_unbroken_one(folders, trained, tmp_path):
    output = tmp_path / "toy.safetensors"
    for stages in (2, 3):
        result = run("train", *folders, *QUICK, "--max-stages", stages, "--output", output, "--resume")
    assert "Stage 2:" not in result.stderr
    np.testing.assert_equal(load_cascade(output).serialize()[1], load_cascade(trained).serialize()[1])


def test_an_existing_cascade_is_kept(folders, trained):
    before = trained.read_bytes()
    result = run("train", *folders, "--output", trained)
    assert result.exit_code == 1 and "pass --resume" in result.stderr
    assert trained.read_bytes() == before


def test_training_ends_at_the_target(folders, tmp_path):
    result = run("train", *folders, *QUICK, "--target", 0.6, "--output", tmp_path / "toy.safetensors")
    assert result.exit_code == 0 and "Target met" in result.stderr
    assert len(load_cascade(tmp_path / "toy.safetensors").get_stage_ranges()) == 1


def test_running_out_of_negatives_keeps_the_finished_stages(folders, tmp_path):
    result = run(
        "train", *folders, *QUICK, "--negatives", 4000, "--target", 1e-9, "--output", tmp_path / "t.safetensors"
    )
    stages = len(load_cascade(tmp_path / "t.safetensors").get_stage_ranges())
    assert result.exit_code == 1
    assert "the negatives ran out" in result.stderr and f"holds the {stages} finished stages" in result.stderr


def test_flat_backgrounds_give_no_negatives(folders, tmp_path):
    Image.new("L", (99, 99)).save(tmp_path / "black.png")
    result = run("train", *folders[:3], tmp_path, *QUICK, "--output", tmp_path / "toy.safetensors")
    assert result.exit_code == 1 and "more textured backgrounds" in result.stderr
    assert not (tmp_path / "toy.safetensors").exists()


def test_wider_face_alone_is_enough(data_root, tmp_path):
    wider = ["--wider", data_root / "widerface", "--allow-missing"]
    result = run("train", *wider, *QUICK, "--max-stages", 1, "--output", tmp_path / "wider.safetensors")
    assert result.exit_code == 0, result.stderr
    assert load_cascade(tmp_path / "wider.safetensors").training["runs"][0]["faces"] > 20


def test_bad_usage(folders, tmp_path):
    assert run("train", *folders[:2], "--output", tmp_path / "toy.safetensors").exit_code == 2
    assert run("train", *folders, "--output", tmp_path / "toy.xml").exit_code == 2
    assert run("export", "viola_jones", tmp_path / "toy.safetensors").exit_code == 2


def test_export_writes_xml_but_never_over_a_file(trained, tmp_path):
    assert run("export", trained, tmp_path / "toy.xml").exit_code == 0
    assert len(open_cascade(tmp_path / "toy.xml").get_stage_ranges()) == 3
    assert "exists" in run("export", "viola_jones", tmp_path / "toy.xml").stderr
    assert len(open_cascade(tmp_path / "toy.xml").get_stage_ranges()) == 3
