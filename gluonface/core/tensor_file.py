"""Versioned safetensors files: the container of models, checkpoints and cascades."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from gluonface.core.errors import InputError
from gluonface.core.files import atomic_path

Tensors = dict[str, np.ndarray]


def write_tensor_file(
    path: str | os.PathLike[str], kind: str, version: int, header: dict[str, Any], tensors: Tensors
) -> None:
    """Atomically write tensors with a JSON header, marked as a gluonface file of this kind and format version."""
    metadata = {"format": f"gluonface-{kind}", "format_version": str(version), "header": json.dumps(header)}
    content = safetensors.numpy.save({name: np.ascontiguousarray(value) for name, value in tensors.items()}, metadata)
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def _open(path: str | os.PathLike[str]) -> Any:
    try:
        return safetensors.safe_open(Path(path), "numpy")
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged, or is no gluonface file ({error})") from error


def tensor_file_kind(path: str | os.PathLike[str]) -> str:
    """The kind that a file was written as, or "" for another program's safetensors file."""
    with _open(path) as file:
        prefix, _, kind = (file.metadata() or {}).get("format", "").partition("-")
    return kind if prefix == "gluonface" else ""


def read_tensor_file(path: str | os.PathLike[str], kind: str, version: int) -> tuple[dict[str, Any], Tensors]:
    """The header and tensors of a file of this kind, in any format version from 1 to `version`."""
    found = tensor_file_kind(path)
    if found != kind:
        raise InputError(f"{path} is not a gluonface {kind} file" + (f" but a {found} file" if found else ""))
    with _open(path) as file:
        metadata = file.metadata()
        if metadata.get("format_version") not in map(str, range(1, version + 1)):
            raise InputError(
                f"{path} has {kind} format version {metadata.get('format_version')}, and this release reads up to "
                f"version {version}: upgrade gluonface"
            )
        try:
            header = json.loads(metadata["header"])
        except (KeyError, ValueError) as error:
            raise InputError(f"{path}: the header is damaged ({error})") from error
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
