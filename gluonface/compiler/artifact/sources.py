"""Laying out a library's sources: the C runtime, and the files that are generated for one model and target."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

RUNTIME = Path(__file__).parent / "runtime"
COMMON_SOURCES = ("api.c", "blend.c", "buffer.c", "decode.c", "grid.c", "overlaps.c", "search.c", "embedded.S")
AVX2_FEATURES = ("avx2", "fma", "bmi", "bmi2")
X86_FEATURES = {
    "avx2": AVX2_FEATURES,
    "avx512": (*AVX2_FEATURES, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
}
ARM_FEATURES = {"cortex-a76": ("HWCAP_ATOMICS", "HWCAP_ASIMDHP", "HWCAP_ASIMDRDM")}
"""Every ARMv8.2 core has these, and every kernel that runs on one reports them."""


class NetworkCode(NamedTuple):
    """A compiled network: generated files, the sources and objects to link, and what model.h must define for them."""

    files: dict[str, bytes]
    inputs: tuple[str, ...]
    macros: Mapping[str, str]


def cpu_code(kernels: bytes, weights: np.ndarray, processor: str) -> NetworkCode:
    """The object file and the weights that were compiled for a key of `gluonface.compiler.targets.CPUS`."""
    tests = [f'__builtin_cpu_supports("{feature}")' for feature in X86_FEATURES.get(processor, ())]
    tests += [f"(getauxval(AT_HWCAP) & {feature})" for feature in ARM_FEATURES.get(processor, ())]
    files = {"kernels.o": kernels, "embedded.S": _embedded(model_weights="weights"), "weights": weights.tobytes()}
    return NetworkCode(files, ("network_cpu.c", "kernels.o"), {"PROCESSOR_FITS": " && ".join(tests) or "1"})


def gpu_code(kernels: str, tables: str, weights: np.ndarray, language: str, constants: dict[str, int]) -> NetworkCode:
    """The kernels' source in "cuda" or "opencl", with what the launcher needs to run them."""
    files = {
        "kernels": kernels.encode(),
        "steps.c": tables.encode(),
        "weights": weights.tobytes(),
        "embedded.S": _embedded(model_weights="weights", kernel_source="kernels"),
    }
    inputs = ("network_gpu.c", "ranking.c", "driver.c", f"device_{language}.c", "steps.c")
    return NetworkCode(files, inputs, {name: c_literal(value) for name, value in constants.items()})


def write_sources(folder: Path, code: NetworkCode, constants: Mapping[str, Any]) -> list[str]:
    """Fill a folder with all that a build needs. Returns the names of the library's sources and objects."""
    macros = {name: c_literal(value) for name, value in constants.items()} | dict(code.macros)
    header = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    runtime = {path.name: path.read_bytes() for path in RUNTIME.glob("*.[ch]")}
    for name, content in (runtime | code.files | {"model.h": header.encode()}).items():
        (folder / name).write_bytes(content)
    return [*COMMON_SOURCES, *code.inputs]


def c_literal(value: Any) -> str:
    """A whole number, a float, a text or a tuple of them, in C."""
    if isinstance(value, tuple):
        return "{" + ", ".join(map(c_literal, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03o}" for byte in value.encode()) + '"'
    if isinstance(value, float):
        return f"({math.copysign(1, value)}f * INFINITY)" if math.isinf(value) else f"({float(value)!r}f)"
    return f"({int(value)})"


def _embedded(**files: str) -> bytes:
    """Assembly that names the bytes of each file, aligned for vectors and followed by a zero."""
    lines = ['.section .note.GNU-stack, "", %progbits', ".section .rodata"]
    for symbol, name in files.items():
        lines += [f".globl {symbol}", f".hidden {symbol}", ".balign 64", f'{symbol}: .incbin "{name}"', ".byte 0"]
    return "\n".join([*lines, ""]).encode()
