import numpy as np
import pytest

from gluonface.cascade.finder import open_cascade
from gluonface.cascade.model import FORMAT_VERSION, KIND, load_cascade, save_cascade
from gluonface.core.errors import InputError
from gluonface.core.tensor_file import write_tensor_file


def test_a_saved_cascade_round_trips(tmp_path):
    header, tensors = open_cascade("viola_jones").serialize()
    save_cascade(open_cascade("viola_jones"), tmp_path / "copy.safetensors")
    loaded_header, loaded_tensors = load_cascade(tmp_path / "copy.safetensors").serialize()
    assert loaded_header == header
    np.testing.assert_equal(loaded_tensors, tensors)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("rectangles", lambda array: array + 1),
        ("rectangles", lambda array: array + (2**31 - 30)),
        ("rectangles", lambda array: array[:-1]),
        ("tilted", np.logical_not),
        ("votes", lambda array: array.astype(np.float64)),
        ("votes", lambda array: array * np.nan),
        ("jumps", lambda array: array - 1),
        ("jumps", lambda array: array + 1),
        ("stage_ends", lambda array: array + 1),
        ("stage_ends", lambda array: array[::-1]),
        ("stage_thresholds", lambda array: array[1:]),
        ("width", lambda _: 12),
        ("width", lambda _: "24"),
        ("training", lambda _: []),
    ],
)
def test_a_damaged_file_is_refused(name, damage, tmp_path):
    header, tensors = open_cascade("viola_jones").serialize()
    part = header if name in header else tensors
    part[name] = damage(part[name])
    write_tensor_file(tmp_path / "bad.safetensors", KIND, FORMAT_VERSION, header, tensors)
    with pytest.raises(InputError, match=r"bad\.safetensors is a damaged cascade"):
        load_cascade(tmp_path / "bad.safetensors")
