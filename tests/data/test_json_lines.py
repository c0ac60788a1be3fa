import gzip
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from gluonface.core.errors import InputError
from gluonface.data.image_store import ImageStore
from gluonface.data.json_lines import read_json_lines

RECORD = {
    "path": "a.png",
    "source": "people",
    "width": 40,
    "height": 20,
    "weight": 2.5,
    "boxes": [
        {"box": [1, 2, 11, 12], "kind": "face", "landmarks": list(range(10))},
        {"box": [20, 2, 30, 12], "kind": "ignore"},
        {"box": [5, 5, 15, 19], "kind": "hard_negative"},
    ],
}
EMPTY_RECORD = {"path": "a.png", "source": "things", "width": 8, "height": 8, "boxes": []}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda children: st.lists(children, max_size=4) | st.dictionaries(st.sampled_from(["box", "kind"]), children),
)


@pytest.fixture
def label_path(tmp_path):
    Image.new("RGB", (16, 16), (9, 8, 7)).save(tmp_path / "a.png")
    return tmp_path / "labels.jsonl"


def test_each_kind_of_box_and_the_size_are_read(label_path, tmp_path):
    label_path.write_text(json.dumps(RECORD))
    (sample,) = read_json_lines(label_path)
    assert sample.boxes.tolist() == [[1, 2, 11, 12], [20, 2, 30, 12]]
    assert (sample.ignored.tolist(), sample.weight) == ([False, True], 2.5)
    assert sample.hard_negatives.tolist() == [[5, 5, 15, 19]]
    assert sample.landmarks[0, 1].tolist() == [2, 3] and np.isnan(sample.landmarks[1]).all()
    for cache in (None, tmp_path / "cache"):
        np.testing.assert_array_equal(ImageStore(cache)(sample), np.tile([9, 8, 7], (20, 40, 1)))


def test_gzip_a_byte_order_mark_crlf_and_blank_lines_change_nothing(label_path):
    path = label_path.with_name("labels.JSONL.GZ")
    path.write_bytes(gzip.compress(f"\ufeff{json.dumps(RECORD)}\r\n\r\n{json.dumps(EMPTY_RECORD)}\r\n".encode()))
    assert [len(sample.boxes) for sample in read_json_lines(path)] == [2, 0]
    assert [sample.size for sample in read_json_lines(path, source="things")] == [(8, 8)]
    with pytest.raises(InputError, match="its sources are 'people', 'things'"):
        read_json_lines(path, source="pets")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="not a complete gzip file"):
        read_json_lines(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"width": 0}, "width=0"),
        ({"width": 10**6, "height": 10**6}, "past the limit"),
        ({"weight": -1}, "weight=-1"),
        ({"boxes": [{"box": [5, 5, 1, 9]}]}, "x1 <= x2"),
        ({"boxes": [{"box": [1, 1, 2, 2], "kind": "dog"}]}, "kind='dog'"),
        ({"boxes": [{}]}, "the key 'box'"),
    ],
)
def test_an_error_names_the_line_and_the_cause(label_path, changes, message):
    label_path.write_text(f"{json.dumps(RECORD)}\n{json.dumps(RECORD | changes)}")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_json_lines(label_path)


@pytest.mark.filterwarnings("ignore:overflow")
@settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(key=st.sampled_from(["width", "height", "weight", "boxes", "source"]), value=JSON_VALUES)
def test_any_value_gives_a_valid_sample_or_an_input_error(label_path, key, value):
    label_path.write_text(json.dumps(RECORD | {key: value}))
    try:
        (sample,) = read_json_lines(label_path)
    except InputError as error:
        assert "line 1" in str(error)
    else:
        assert np.isfinite(sample.boxes).all() and min(sample.size) > 0 and sample.weight > 0
