"""Packing a model, with the decoding and the search that `FaceDetector` does, into a folder for a device."""

import logging
import os
import platform
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from gluonface.compiler.artifact.manifest import check_destination, checksum, publish
from gluonface.compiler.artifact.sources import NetworkCode, cpu_code, gpu_code, write_sources
from gluonface.compiler.artifact.targets import TARGETS, Target
from gluonface.compiler.artifact.toolchains import find_toolchain
from gluonface.compiler.passes import fuse
from gluonface.compiler.plan import make_plan
from gluonface.compiler.targets import CPUS, host_cpu
from gluonface.core import anchors, overlaps, pixels
from gluonface.core.model_file import ModelFile, model_path
from gluonface.inference import decode, search
from gluonface.inference.cache import cached_object
from gluonface.inference.tvm_backend import gate_logit

SHARED_CONSTANTS = {
    anchors: "ANCHOR_SIDES ANCHORS_PER_CELL VALUES_PER_ANCHOR CENTRE_OFFSET SHIFT_UNIT LOG_SIZE_UNIT MAX_LOG_SIZE",
    overlaps: "SUPPRESSION_IOU",
    pixels: "MAX_PIXELS",
    decode: "MIN_LOGIT BLEND_SHARE",
    search: (
        "SMALLEST_PICTURE ONE_PASS_SIDE SHRINK SMALLEST_SHRUNK_FACE TILE_SIDE TILE_OVERLAP SEAM_MARGIN "
        "PRECISE_SHRUNK_FACE LARGEST_FINE_FACE SAME_FACE_IOU FACE_CORE_MARGIN PART_SHARE"
    ),
}
"""The C runtime takes these from the Python code that it mirrors."""

logger = logging.getLogger(__name__)


def build_artifact(model: str | os.PathLike[str], target_name: str, folder: Path) -> None:
    """Compile a zoo name or a model file for a key of `TARGETS`. Nothing is written unless the build succeeds."""
    target, path = TARGETS[target_name], model_path(model)
    network, toolchain = ModelFile.load(path), find_toolchain(target)
    check_destination(folder)
    logger.info("Compiling %s for %s", path.stem, target.name)
    description = {
        "model": {
            "name": path.stem,
            "sha256": checksum(path),
            "score_threshold": network.score_threshold,
            "gate_threshold": network.gate_threshold,
        },
        "target": _resolved(target)._asdict(),
        "toolchain": toolchain.description,
    }
    with tempfile.TemporaryDirectory(prefix="gluonface-") as scratch:
        toolchain.build(Path(scratch), prepare_sources(network, target, Path(scratch)))
        publish(Path(scratch), folder, description)


def prepare_sources(model: ModelFile, target: Target, folder: Path) -> list[str]:
    """Compile the network, and write it and the runtime into a folder. Returns the names of the library's inputs."""
    return write_sources(folder, _network_code(model, _resolved(target)), _constants(model, target))


def _resolved(target: Target) -> Target:
    return target._replace(processor=host_cpu().name) if target.processor == "host" else target


def _network_code(model: ModelFile, target: Target) -> NetworkCode:
    if target.is_gpu:
        from gluonface.compiler.gpu.tables import CONSTANTS, gpu_program

        program = gpu_program(fuse(model.graph, model.tensors), target.processor)
        return gpu_code(program.kernels, program.tables, program.weights, target.processor, CONSTANTS)
    cpu = CPUS[target.processor]
    if not cpu.triple and target.machine != platform.machine():
        cpu = replace(cpu, triple=f"{target.machine}-linux-gnu")
    plan = make_plan(model, cpu)
    return cpu_code(cached_object(plan), plan.weights(), target.processor)


def _constants(model: ModelFile, target: Target) -> dict[str, Any]:
    shared = {name: getattr(module, name) for module, names in SHARED_CONSTANTS.items() for name in names.split()}
    return shared | {
        "HEAD_CHANNELS": anchors.ANCHORS_PER_CELL * anchors.VALUES_PER_ANCHOR,
        "TARGET_NAME": target.name,
        "SCORE_THRESHOLD": float(model.score_threshold),
        "HAS_LANDMARKS": int(bool(model.has_landmarks)),
        "GATE_LOGIT": gate_logit(model.gate_threshold),
    }
