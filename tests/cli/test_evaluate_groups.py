import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from gluonface.cli import evaluate_options
from gluonface.cli.main import main
from gluonface.data.wider_truth import Truth
from gluonface.evaluation import groups
from tests.squares import SquareFinder, scene

BOXES = [(10, 10, 40, 40), (50, 10, 90, 50), (100, 10, 120, 39), (130, 10, 170, 50)]
"""The third is 29 pixels high. The last is labelled but not drawn, so it is never detected."""
CSV_TEXT = r"""file,face,skin,age
images/event/a.jpg,0,I,Adult
images\event\A.JPG,1,VI,Adult
a,2,VI,Adult
a.jpg,3,VI,
"""


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    directory = tmp_path / "WIDER_val" / "images" / "event"
    directory.mkdir(parents=True)
    Image.fromarray(scene(200, 100, *BOXES[:3])).save(directory / "a.jpg", quality=100, subsampling=0)
    truths = [Truth(f"event/{stem}", np.float64(BOXES), np.ones((4, 3), bool)) for stem in "ab"]
    monkeypatch.setattr(groups, "read_truth", lambda _: truths)
    monkeypatch.setattr(evaluate_options, "open_finder", lambda *_: SquareFinder())

    def invoke_command(csv_text, *options):
        (tmp_path / "faces.csv").write_text(csv_text)
        return CliRunner().invoke(main, ["evaluate", "groups", str(tmp_path), str(tmp_path / "faces.csv"), *options])

    return invoke_command


def test_recall_and_counts_by_group(run_command):
    assert json.loads(run_command(CSV_TEXT, "--json").stdout) == {
        "threshold": SquareFinder.default_threshold,
        "min_height": 30,
        "attributes": {
            "skin": {"I": {"recall": 1, "found": 1, "faces": 1}, "VI": {"recall": 0.5, "found": 1, "faces": 2}},
            "age": {"Adult": {"recall": 1, "found": 2, "faces": 2}},
        },
    }


@pytest.mark.parametrize(
    ("options", "expected"), [(["--min-height", "29"], "66.7% 2 of 3 VI"), (["--threshold", "0.95"], "0.0% 0 of 2 VI")]
)
def test_options_change_the_text_report(run_command, options, expected):
    assert expected in " ".join(run_command(CSV_TEXT, *options).stdout.split())


def test_duplicate_rows_and_allowed_missing_images_are_not_counted(run_command):
    assert (
        run_command(CSV_TEXT + "a,3,VI,\nb,0,I,Adult", "--allow-missing").stdout == run_command(CSV_TEXT).stdout != ""
    )


@pytest.mark.parametrize(
    ("extra_row", "options", "message"),
    [
        ("c.jpg,0,I,Adult", [], "line 6: file='c.jpg' is not a WIDER FACE validation image"),
        ("a.jpg,4,I,Adult", [], "line 6: face=4 must be in 0..3"),
        ("a.jpg,0,II,Adult", [], "line 6: face=0 of event/a.jpg conflicts with"),
        ("b.jpg,0,I,Adult", [], "1 of 2 images are missing"),
        ("", ["--min-height", "41"], "min_height=41"),
    ],
)
def test_error_names_the_cause(run_command, extra_row, options, message):
    result = run_command(CSV_TEXT + extra_row, *options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
