"""The time of each step of a compiled network, and its share of the processor's multiply-add peak."""

import ctypes
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gluonface.compiler.memory import JobLayout
from gluonface.compiler.plan import Plan, make_plan
from gluonface.compiler.stages import WINOGRAD_TILE, Listing, Stage, count_tiles, is_direct_faster
from gluonface.compiler.targets import Cpu, host_cpu
from gluonface.core.model_file import ModelFile
from gluonface.inference.loader import load_object
from gluonface.inference.tvm_backend import TvmBackend

PEAK_ROUNDS = 200_000


class StepProfile(NamedTuple):
    """Means over the images. `products` are the multiply-adds of direct convolution, without halos or spare lanes."""

    name: str
    description: str
    seconds: float
    products: float


def profile(model: ModelFile, images: Sequence[np.ndarray], gate_threshold: float, repeats: int) -> list[StepProfile]:
    """Run the steps one by one on one thread. For each image, a step's time is the median of `repeats` runs."""
    backend, plan = TvmBackend(model), make_plan(model, host_cpu())
    layout, step_function = JobLayout(plan), backend.functions["gfnet_step"]
    seconds, products = np.zeros((len(images), repeats, len(plan.steps))), np.zeros((len(images), len(plan.steps)))
    for repeat, (number, image) in ((repeat, each) for repeat in range(repeats) for each in enumerate(images)):
        job = backend.begin(image, gate_threshold)
        block, words = job.block.ctypes.data, job.block.view(np.int64)
        seconds[number, repeat] = [_seconds(step_function, block, step, 0) for step in range(len(plan.steps))]
        products[number] = [_products(plan, step, layout, words) for step in plan.steps]
        backend.collect(job)
    rows = zip(plan.steps, np.median(seconds, 1).mean(0), products.mean(0), strict=True)
    return [StepProfile(*_describe(plan, step), float(spent), float(count)) for step, spent, count in rows]


def peak_products(cpu: Cpu) -> float:
    """The multiply-adds that one core can do in a second."""
    from gluonface.compiler.build import generate, object_bytes
    from gluonface.compiler.kernels.peak import CHAINS, write_peak

    signature = (("gfnet_peak", (ctypes.c_void_p, ctypes.c_int64)),)
    function = load_object(object_bytes(generate(write_peak(cpu))), signature)["gfnet_peak"]
    values = np.ones(CHAINS * cpu.lanes, np.float32)
    return PEAK_ROUNDS * len(values) / min(_seconds(function, values.ctypes.data, PEAK_ROUNDS) for _ in range(30))


def format_profile(steps: list[StepProfile], peak: float) -> str:
    """A table with a row for each step, and one for their sum."""
    total = StepProfile("total", "", sum(step.seconds for step in steps), sum(step.products for step in steps))
    lines = [f"{'step':24}{'µs':>9}{'time':>7}{'M FMA':>9}{'of peak':>9}  kernel"]
    lines += [
        f"{name:24}{seconds * 1e6:9.1f}{seconds / total.seconds:7.1%}{products / 1e6:9.2f}"
        f"{products / seconds / peak:9.0%}  {description}"
        for name, description, seconds, products in [*steps, total]
    ]
    return "\n".join([*lines, f"The peak is {2 * peak / 1e9:.0f} GFLOP/s."])


def _seconds(function: Callable[..., None], *arguments: int) -> float:
    start = time.thread_time()
    function(*arguments)
    return time.thread_time() - start


def _products(plan: Plan, step: Stage | Listing, layout: JobLayout, words: np.ndarray) -> int:
    if isinstance(step, Listing):
        return 0
    ops = plan.chains[step.name].ops
    if step.region:
        cells = WINOGRAD_TILE**2 if step.kernel.family == "winograd" else 1
        return int(words[layout.length[step.region]]) * cells * sum(op.weight.size for op in ops)
    height, width = int(words[layout.height]), int(words[layout.width])
    if step.kernel.layers[0].shares_matrix:
        rows, columns = -(-height >> step.shift), -(-width >> step.shift)
        if is_direct_faster(rows * columns, count_tiles(rows, columns)) != (step.kernel.family == "cells"):
            return 0
    return sum((-height >> op.shift) * (-width >> op.shift) * op.weight.size for op in ops)


def _describe(plan: Plan, step: Stage | Listing) -> tuple[str, str]:
    if isinstance(step, Listing):
        return "work lists", f"stride {1 << step.shift}"
    chain = plan.chains[step.name]
    is_planar_band = step.kernel.family == "band" and step.kernel.layers[0].result.planar
    family = "planar band" if is_planar_band else step.kernel.family
    where = f" within {step.region.radius}" if step.region else ""
    layers = ", ".join(f"{op.kind} {op.channels}" for op in chain.ops)
    return step.name, f"stride {1 << chain.ops[-1].shift} {family}{where}: {layers}"
