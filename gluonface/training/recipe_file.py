"""Recipe files: a model, its training settings and its data sets, as TOML. Readable without MXNet."""

import sys
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from gluonface.core.errors import InputError
from gluonface.data.data_sets import DataSetConfig
from gluonface.training.recipes import RECIPES

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_KEY_TYPES: dict[str, Any] = {"model": str, "base": str, "init": str, "settings": dict, "data": list}
TOML_TYPES: dict[Any, Any] = {bool: bool, float: (int, float)}
"""By the type of a field of `DataSetConfig`, the types that its value may have in the file. Other fields take text."""
DATA_KEY_TYPES = {each.name: TOML_TYPES.get(each.type, str) for each in fields(DataSetConfig)}


@dataclass(frozen=True)
class RecipeFile:
    """The keys of a recipe file. docs/training.md describes them. `settings` are text, as `--set` gives them."""

    base: str = "lean"
    model: str | None = None
    init: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    data: tuple[DataSetConfig, ...] = ()


def load_recipe(name_or_path: str, data_directory: Path) -> RecipeFile:
    """A named recipe, or a file whose data paths are relative to `data_directory`."""
    if name_or_path.lower() in RECIPES:
        return RecipeFile(name_or_path.lower())
    path = Path(name_or_path)
    if not path.is_file():
        raise InputError(f"recipe {name_or_path!r} is neither a file nor one of {', '.join(RECIPES)}")
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        _check_table(document, FILE_KEY_TYPES)
        settings = {key.lower(): str(value).lower() for key, value in document.pop("settings", {}).items()}
        data = tuple(_parse_data_set(table, data_directory) for table in document.pop("data", []))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return RecipeFile(**document, settings=settings, data=data)


def _parse_data_set(table: Any, data_directory: Path) -> DataSetConfig:
    if not isinstance(table, dict) or "path" not in table:
        raise ValueError("each [[data]] table needs the key 'path'")
    _check_table(table, DATA_KEY_TYPES)
    return DataSetConfig(**table | {key: data_directory / table[key] for key in ("path", "images") if key in table})


def _check_table(table: dict[str, Any], key_types: dict[str, Any]) -> None:
    for key, value in table.items():
        if key not in key_types:
            raise ValueError(f"the key {key!r} must be one of {', '.join(key_types)}")
        if not isinstance(value, key_types[key]):
            raise ValueError(f"{key}={value!r} has the wrong type, {type(value).__name__}")
