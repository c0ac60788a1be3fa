import ctypes
import mmap
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gluonface.compiler.plan import make_plan
from gluonface.compiler.targets import CPUS
from gluonface.inference.cache import cached_object
from gluonface.inference.loader import load_object
from tests.compiler.artifact.devices import require
from tests.graphs import expected_outputs, splitting_logit


def fenced(size):
    """Bytes that are NaN as floats, and that end where a page begins whose use would crash the test."""
    usable = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, usable + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + usable), mmap.PAGESIZE, 0) == 0
    memory[:usable] = 255
    return memory[usable - size : usable]


class Compiled:
    """Calls the C interface, with every buffer fenced and with NaN wherever an earlier frame could have left data."""

    def __init__(self, model, cpu):
        plan = make_plan(model, CPUS[cpu] if isinstance(cpu, str) else cpu)
        self.model, self.plan, self.functions = model, plan, load_object(cached_object(plan))
        self.weights = fenced(4 * plan.weight_count)
        self.weights[:] = plan.weights().view(np.uint8)

    def run(self, image, logit=-np.inf, bgr=False, row_padding=0):
        (height, width), sizes, count = image.shape[:2], (ctypes.c_int64 * 2)(), ctypes.c_int64()
        row_bytes = 3 * width + row_padding
        self.functions["gfnet_sizes"](height, width, 2, sizes)
        job, workspace, pixels = fenced(sizes[0]), fenced(sizes[1]), fenced(height * row_bytes - row_padding)
        np.lib.stride_tricks.as_strided(pixels, image.shape, (row_bytes, 3, 1))[:] = image
        addresses = [array.ctypes.data for array in (job, self.weights, workspace, pixels)]
        self.functions["gfnet_begin"](*addresses, row_bytes, height, width, bgr, logit)
        self.functions["gfnet_work"](job.ctypes.data, 1)
        self.functions["gfnet_count"](job.ctypes.data, ctypes.byref(count))
        cells, values = fenced(12 * count.value), fenced(180 * count.value)
        self.functions["gfnet_collect"](job.ctypes.data, cells.ctypes.data, values.ctypes.data)
        return cells.view(np.int32).reshape(-1, 3), values.view(np.float32).reshape(-1, 3, 15)

    def check(self, image, shares=(0.02, 0.5)):
        """Dense, and with each share of the cells passing, the cells and their values are the reference's."""
        all_cells, logits, all_values = expected_outputs(self.model, image)
        for logit in (-np.inf, *(splitting_logit(logits, share) for share in shares)):
            cells, values = self.run(image, logit)
            np.testing.assert_array_equal(cells, all_cells[logits > logit])
            np.testing.assert_allclose(values, all_values[logits > logit], atol=2e-4 * np.abs(all_values).max())


class Emulated(Compiled):
    """Runs the NEON kernels under qemu, with the same guard pages and NaN values."""

    def __init__(self, model, build_directory):
        require("qemu-aarch64", "aarch64-linux-gnu-gcc")
        plan = make_plan(model, CPUS["cortex-a57"])
        self.model, self.weights, self.program = model, plan.weights().tobytes(), build_directory / "run_network"
        (build_directory / "network.o").write_bytes(cached_object(plan))
        sources = [Path(__file__).with_name("run_network.c"), build_directory / "network.o"]
        subprocess.run(["aarch64-linux-gnu-gcc", "-static", *sources, "-o", self.program], check=True)

    def run(self, image, logit):
        command = ["qemu-aarch64", self.program, *map(str, (*image.shape[:2], logit, len(self.weights)))]
        words = np.frombuffer(subprocess.check_output(command, input=self.weights + image.tobytes()), np.int32)
        cells, values = np.split(words, [len(words) // 48 * 3])
        return cells.reshape(-1, 3), values.view(np.float32).reshape(-1, 3, 15)


@pytest.fixture(scope="session")
def emulated():
    return Emulated


@pytest.fixture(scope="session")
def compiled():
    return Compiled
