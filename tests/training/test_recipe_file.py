import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gluonface.cli.main import main
from gluonface.cli.settings import configure
from gluonface.core.errors import InputError
from gluonface.core.model_file import ModelFile
from gluonface.data.data_sets import DataSetConfig, read_data_set
from gluonface.data.holdout import is_held_out
from gluonface.training.recipe_file import load_recipe

SHIPPED_RECIPES = sorted((Path(__file__).parents[2] / "tools" / "recipes").glob("*.toml"))
RECIPE = """
model = "pyramidkey_nano"
base = "steady"

[settings]
crops = "small"
steps = 9
plain_relu = false

[[data]]
path = "faces.json"
fraction = 3

[[data]]
path = "things.jsonl"
pattern = "[01].png"
min_face_size = 20.5
fully_labelled = false
"""


@pytest.mark.parametrize("text", [RECIPE, "\ufeff" + RECIPE.replace("\n", "\r\n")])
def test_a_file_gives_the_model_the_settings_and_the_data_sets(tmp_path, text):
    (tmp_path / "recipe.toml").write_bytes(text.encode())
    recipe_file = load_recipe(str(tmp_path / "recipe.toml"), Path("data"))
    config, recipe = configure(recipe_file.model, recipe_file.base, recipe_file.settings)
    assert (config.backbone, recipe.name, recipe.steps, recipe.plain_relu) == ("plain", "steady", 9, False)
    assert recipe_file.data == (
        DataSetConfig(Path("data/faces.json"), fraction=3),
        DataSetConfig(Path("data/things.jsonl"), pattern="[01].png", min_face_size=20.5, fully_labelled=False),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps = 5", "the key 'steps' must be one of model"),
        ("[data]\npath = 'a'", "data=.* has the wrong type"),
        ("[[data]]\nfraction = 1", "needs the key 'path'"),
        ("[[data]]\npath = 'a'\nfraction = '1'", "fraction='1' has the wrong type"),
        ("[[data]]\npath = 'a'\nfraction = 0", "fraction=0 must be"),
        ("[[data]]\npath = 'a.json'\nsource = 'b'", "needs a JSON Lines file"),
        ("model = nano", "line 1"),
    ],
)
def test_an_error_names_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match=f"recipe.toml: .*{message}"):
        load_recipe(str(tmp_path / "recipe.toml"), tmp_path)


@pytest.mark.parametrize("path", SHIPPED_RECIPES, ids=lambda path: path.stem)
def test_the_checked_in_recipes_are_valid(path):
    recipe_file = load_recipe(str(path), Path("data"))
    configure(recipe_file.model, recipe_file.base, recipe_file.settings)
    assert recipe_file.model == path.stem
    assert sum(config.fraction for config in recipe_file.data) == pytest.approx(1)


def write_faceless_labels(path, names):
    path.write_text(
        "".join(json.dumps({"path": name, "width": 80, "height": 64, "boxes": []}) + "\n" for name in names)
    )


def test_hold_out_leaves_out_about_a_tenth(tmp_path):
    names = [f"{index}.jpg" for index in range(300)]
    for name in names:
        (tmp_path / name).touch()
    write_faceless_labels(tmp_path / "labels.jsonl", names)
    samples = read_data_set(DataSetConfig(tmp_path / "labels.jsonl", hold_out=True)).samples
    assert 255 < len(samples) < 285
    assert not any(is_held_out(sample.path) for sample in samples)


def test_training_mixes_the_data_sets_and_the_command_line_overrides_the_file(faces_json, tmp_path):
    pytest.importorskip("mxnet")
    write_faceless_labels(faces_json.with_name("things.jsonl"), ["0.png", "1.png", "2.png"])
    (tmp_path / "recipe.toml").write_text(RECIPE)
    arguments = ["train", str(faces_json.parent), "--output", str(tmp_path), "--recipe", str(tmp_path / "recipe.toml")]
    arguments += ["--set", "steps=3", "--validate-every", "0", "--loaders", "2", "--backend", "mxnet"]
    model = ModelFile.load(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout.strip())
    (record,) = model.training["runs"]
    assert (model.config["backbone"], record["steps"]) == ("plain", 3)
    assert record["data"] == "faces.json + things.jsonl [[01].png], 6 images"
