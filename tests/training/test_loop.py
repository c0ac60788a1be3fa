import json
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner

pytest.importorskip("mxnet")

from gluonface import FaceDetector
from gluonface.cli.main import main
from gluonface.core.errors import InputError
from gluonface.core.images import read_image
from gluonface.core.model_file import DEFAULT_MODEL, ModelFile
from gluonface.core.tensor_file import read_tensor_file, write_tensor_file
from gluonface.core.zoo import model_config
from gluonface.data.coco import read_coco
from gluonface.inference.network import NetworkFinder
from gluonface.training.checkpoint import FORMAT_VERSION, Checkpoint
from gluonface.training.cluster import Cluster, parse_devices
from gluonface.training.dataset import TrainingData
from gluonface.training.experiment import Scoring, run_experiment
from gluonface.training.learner import DivergedError, Learner
from gluonface.training.loop import train
from gluonface.training.recipes import get_recipe
from gluonface.training.run import TRAINING_BACKENDS, Run
from tests.face_sets import write_coco_set
from tests.squares import faces_at

TINY = model_config("pyramidkey_mnetv1_025", filters=16)
BACKENDS = [
    pytest.param(name, marks=pytest.mark.skipif(not find_spec(name), reason=f"{name} is not installed"))
    for name in TRAINING_BACKENDS
]


@pytest.fixture
def run(faces_json, tmp_path):
    recipe = get_recipe("steady", crops="small", steps=10)
    return Run(faces_json, tmp_path / "run", TINY, recipe, validate_every=0, backend="mxnet")


def fail_at(monkeypatch, when, action):
    step = Learner.step

    def failing(self, batches, number, total):
        if number == when:
            action(self)
        return step(self, batches, number, total)

    monkeypatch.setattr(Learner, "step", failing)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_interrupted_run_ends_like_an_unbroken_one(run, backend, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    recipe = replace(run.recipe, mine_every=4, deformable_share=0.2, frozen_norm_share=0.3)
    run = replace(run, recipe=recipe, backend=backend)
    whole = train(replace(run, output=run.output.with_name("whole")))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_at(patch, 5, interrupt)
        train(replace(run, checkpoint_minutes=0))
    assert Checkpoint.load(run.checkpoint_path).step == 5
    resumed = train(run)
    for name, value in whole.tensors.items():
        np.testing.assert_allclose(resumed.tensors[name], value, atol=1e-5, err_msg=name)
    assert resumed.training["runs"][-1]["steps"] == 10
    assert "steps 6 to 10" in (run.output / "train.log").read_text()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["heads.0.3.bias", "backbone.stages.0.1.beta"])
def test_a_non_finite_loss_stops_the_run_and_spares_the_checkpoint(run, backend, name, monkeypatch):
    def spoil(learner):
        learner.engine.load_tensors({name: np.full(learner.engine.shapes[name], np.nan)})

    fail_at(monkeypatch, 2, spoil)
    with pytest.raises(DivergedError, match="step 3"):
        train(replace(run, checkpoint_minutes=0, backend=backend))
    saved = Checkpoint.load(run.checkpoint_path)
    assert saved.step == 2
    assert all(np.isfinite(value).all() for value in (saved.weights | saved.optimizer).values())
    assert "Stopped" in (run.output / "train.log").read_text()


def test_a_run_can_change_backend_when_it_resumes(run):
    pytest.importorskip("torch")
    run = replace(run, recipe=replace(run.recipe, steps=2))
    expected = train(replace(run, output=run.output.with_name("mxnet_only")))
    train(replace(run, recipe=replace(run.recipe, steps=1)))
    resumed = train(replace(run, backend="torch"))
    differences = [np.abs(resumed.tensors[name] - value).mean() for name, value in expected.tensors.items()]
    assert np.median(differences) < 1e-6


def test_another_runs_files_are_never_replaced(run):
    run = replace(run, recipe=replace(run.recipe, steps=1))
    train(run)
    before = run.model_path.read_bytes()
    with pytest.raises(InputError, match="holds a run with filters 16, not 8"):
        train(replace(run, config=replace(TINY, filters=8)))
    with pytest.raises(InputError, match="holds a run with data"):
        other = run.data.with_name("other.json")
        other.write_bytes(run.data.read_bytes())
        train(replace(run, data=other))
    run.checkpoint_path.unlink()
    with pytest.raises(InputError, match="would replace it"):
        train(run)
    assert run.model_path.read_bytes() == before


@pytest.mark.parametrize(
    "recipe",
    [get_recipe("steady", crops="small", warmup_steps=5), get_recipe("paper", crop_size=64, deformable_share=0)],
    ids=lambda recipe: recipe.name,
)
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_loss_falls(run, recipe, backend, monkeypatch):
    losses, step = [], Learner.step
    monkeypatch.setattr(Learner, "step", lambda *arguments: losses.append(step(*arguments)) or losses[-1])
    train(replace(run, recipe=replace(recipe, steps=40, calibration_images=0), backend=backend))
    first, last = (np.mean([sum(row.values()) for row in part]) for part in (losses[:8], losses[-8:]))
    assert last < 0.8 * first


def test_fine_tuning_on_coco_gives_a_model_for_detect(faces_json, tmp_path, portrait):
    arguments = ["train", str(faces_json), "--output", str(tmp_path), "--validation", str(faces_json)]
    arguments += ["--recipe", "finetune", "--init", DEFAULT_MODEL, "--set", "steps=2", "--set", "crops=small"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    model = ModelFile.load(result.stdout.strip())
    assert [*model.training["runs"][:-1]] == ModelFile.load(DEFAULT_MODEL).training["runs"]
    assert model.training["runs"][-1]["data"] == "faces.json, 6 images"
    assert model.gate_threshold > 0
    assert float((tmp_path / "train.log").read_text().split("validation  AP")[-1]) > 90
    assert len(FaceDetector(tmp_path / "model.safetensors", threshold=0.5).detect(portrait)) == 1


def test_without_keypoints_a_new_model_has_no_landmarks_and_a_tuned_one_keeps_its_own(run, tmp_path, portrait):
    run = replace(run, data=write_coco_set(tmp_path, with_keypoints=False), recipe=replace(run.recipe, steps=1))
    train(run)
    faces = FaceDetector(run.model_path, "mxnet", threshold=0).detect(portrait[:32, :32])
    assert len(faces) and np.isnan(faces.landmarks).all()
    borrowed = TrainingData(replace(run, init=DEFAULT_MODEL), slots=1).samples[-1].landmarks
    np.testing.assert_allclose(borrowed, read_coco(write_coco_set(tmp_path))[-1].landmarks, atol=5)


def test_an_experiment_prints_its_table_and_repeats_no_run(faces_json, tmp_path):
    arguments = ["experiment", str(faces_json), "--output", str(tmp_path), "--validation", str(faces_json)]
    arguments += ["--model", "pyramidkey_mnetv1_025", "--vary", "context=ssh,basic1", "--seeds", "2"]
    arguments += ["--backend", "mxnet", "--protocol", "original", "--validate-every", "0"]
    for setting in ("steps=1", "crop_size=32", "filters=8", "levels=3", "deformable=no", "calibration_images=0"):
        arguments += ["--set", setting]
    assert "context=basic1" in CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
    results = sorted(tmp_path.glob("*/*/seed*/result.json"))
    for path, score in zip(results, (1, 3, 7, 9), strict=True):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"scores": {"AP": score}}))
    table = [
        [cell.strip() for cell in row.split("|")[1:-1]]
        for row in CliRunner().invoke(main, arguments).stdout.splitlines()
    ]
    assert table[2:7] == [
        ["context=ssh", "8.00 ± 1.41 (+3.00)"],
        ["context=basic1", "2.00 ± 1.41 (-3.00)"],
        ["Average", "5.00"],
        ["Spread between configurations", "4.24"],
        ["Spread between seeds", "1.41"],
    ]


def test_a_finished_experiment_is_not_passed_off_as_one_of_other_settings(run):
    run, scoring = replace(run, validation=run.data, recipe=replace(run.recipe, steps=1)), Scoring("original")
    scores = run_experiment(run, scoring)
    for key, other in {
        "rate": replace(run, recipe=replace(run.recipe, rate=0.5)),
        "init": replace(run, init=DEFAULT_MODEL),
        "pretrained_base": replace(run, pretrained_base=True),
    }.items():
        with pytest.raises(InputError, match=f"holds the result of {key} "):
            run_experiment(other, scoring)
    assert run_experiment(run, Scoring("vga")) == scores


@pytest.mark.parametrize("enlarged", [0, 1])
def test_hard_negatives_are_kept_in_the_images_own_pixels_with_the_scale_of_their_scan(run, monkeypatch, enlarged):
    class Corner(NetworkFinder):
        def find(self, image, threshold):
            height, width = image.shape[:2]
            return faces_at([[0, 0, width / 20, height / 20]])

    monkeypatch.setattr("gluonface.training.dataset.open_training_finder", lambda *_: Corner(None, 0, 0))
    data = TrainingData(replace(run, recipe=replace(run.recipe, enlarged_share=enlarged)), 1)
    rows = np.concatenate(list(data.find_hard_negatives(None, 4).values()))
    height, width = read_image(data.samples[0].path).shape[:2]
    np.testing.assert_allclose(rows[:, :4], [[0, 0, width / 20, height / 20]] * len(rows), rtol=0.02)
    assert len(set(rows[:, 4])) == len(rows) > 1
    assert (rows[:, 4].mean() > 1.05) == enlarged


def test_a_checkpoint_of_format_version_1_resumes_with_its_hard_negatives(run):
    train(replace(run, recipe=replace(run.recipe, steps=1)))
    header, tensors = read_tensor_file(run.checkpoint_path, "checkpoint", FORMAT_VERSION)
    key = "/".join(read_coco(run.data)[0].path.parts[-2:])
    tensors[f"mistakes/{key}"] = np.float32([[1, 2, 21, 24]])
    write_tensor_file(run.checkpoint_path, "checkpoint", 1, header, tensors)
    assert train(run).training["runs"][-1]["steps"] == 10
    assert Checkpoint.load(run.checkpoint_path).hard_negatives[key].tolist() == [[1, 2, 21, 24, 1]]


@pytest.mark.parametrize(("share", "sides"), [(0, [256] * 3), (0.4, [256, 256, 384]), (1, [384] * 3)])
def test_the_crops_widen_just_when_batch_norm_freezes(run, share, sides):
    recipe = get_recipe("lean", steps=3, frozen_norm_share=share)
    batches = TrainingData(replace(run, recipe=recipe), 1).batches
    learner = Learner(TINY, recipe, Cluster(parse_devices("cpu")), backend="mxnet")
    assert [len(batches.batch(step, 0).crops[0].image) for step in range(3)] == sides
    assert [learner.get_mode(step, 3).frozen_norm for step in range(3)] == [side == 384 for side in sides]
