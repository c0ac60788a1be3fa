"""The entry points of a compiled network. docs/compiler.md describes their C interface.

Any number of threads may enter `gfnet_work`. Each walks through the steps, claims chunks by an atomic counter, and
moves on when all of a step's chunks are finished. No thread is ever waited for unless it holds a chunk.
"""

from functools import partial

from tvm import tirx

from gluonface.compiler.entry_points import ADDRESS_FUNCTION, ENTRY_POINTS
from gluonface.compiler.kernels import lists
from gluonface.compiler.kernels.builder import (
    BYTES,
    FLOATS,
    INDEX,
    INTS,
    WORDS,
    Code,
    Module,
    Pointer,
    Value,
    ceil_shift,
    index,
)
from gluonface.compiler.kernels.calls import WRITERS, Job
from gluonface.compiler.kernels.maps import Map
from gluonface.compiler.memory import JobLayout, assign_slots
from gluonface.compiler.plan import ALIGNMENT, Plan
from gluonface.compiler.shapes import HEAD_CHANNELS
from gluonface.compiler.stages import Stage, round_up

OVERHANG = 4096
"""Bytes after a thread's scratch memory, for the vectors that are loaded past its last cell and then ignored."""
SPINS, YIELDS = 2000, 1500
"""A waiting thread spins, then yields, then sleeps, which frees its core for the thread that it waits for."""

INTRINSICS = """
declare i32 @sched_yield()
declare i32 @usleep(i32)
define i64 @increment(ptr %counter) {
  %old = atomicrmw add ptr %counter, i64 1 acq_rel
  ret i64 %old
}
define i64 @observe(ptr %counter) {
  %value = load atomic i64, ptr %counter acquire, align 8
  ret i64 %value
}
define i64 @give_way() {
  call i32 @sched_yield()
  ret i64 0
}
define i64 @nap() {
  call i32 @usleep(i32 50)
  ret i64 0
}
"""
ADDRESS_OF = """
declare void @{name}()
define i64 @address_of_{name}() {{
  ret i64 ptrtoint (ptr @{name} to i64)
}}
"""


def write_program(plan: Plan) -> Module:
    return _Program(plan).module


class _Program:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.layout, self.module = plan, JobLayout(plan), Module(plan.cpu)
        kernels = [step.kernel for step in plan.steps if isinstance(step, Stage)]
        scratch = max(WRITERS[kernel.family](kernel, plan.cpu).scratch for kernel in kernels)
        self.scratch_bytes = round_up(4 * scratch + OVERHANG, ALIGNMENT)
        module = self.module
        count = partial(module.function, [WORDS, INDEX, WORDS], self._count_chunks)
        run = partial(module.function, [WORDS, INDEX, INDEX, FLOATS], self._run_chunk)
        self.count_chunks, self.run_chunk = module.shared("count", (), count), module.shared("run", (), run)
        self.step = module.export("gfnet_step", module.function([WORDS, INDEX, INDEX], self._step))
        module.export("gfnet_work", module.function([WORDS, INDEX], self._work))
        module.export("gfnet_sizes", module.function([INDEX, INDEX, INDEX, WORDS], self._sizes))
        module.export("gfnet_begin", module.function([WORDS, *[INDEX] * 7, "float32"], self._begin))
        module.export("gfnet_count", module.function([WORDS, WORDS], self._count))
        module.export("gfnet_collect", module.function([WORDS, INTS, FLOATS], self._collect))
        export_addresses(module, [name for name, _ in ENTRY_POINTS])

    def _job(self, code: Code, words: Pointer) -> Job:
        return Job(code, self.plan, self.layout, words)

    def _place_buffers(self, code: Code, height: Value, width: Value) -> tuple[dict[object, Value], Value]:
        """The offset of each buffer in the workspace, and that of the threads' scratch memory, which comes last."""
        groups: list[dict[object, Value]] = []
        for slot in assign_slots(self.plan):
            groups.append({})
            for name in slot:
                layout, shift = self.plan.maps[name]
                columns = round_up(ceil_shift(width, shift), self.plan.cpu.lanes if layout.planar else 1)
                groups[-1][name] = ceil_shift(height, shift) * columns * (4 * layout.depth)
        for listing in self.plan.listings:
            rows, columns = ceil_shift(height, listing.shift), ceil_shift(width, listing.shift)
            groups.append({listing: lists.distance_bytes(rows, columns, listing.margin)})
            groups += [{each: lists.get_list_bytes(each, rows, columns)} for each in listing.regions]
        offsets, end = {}, index(0)
        for group in groups:
            largest = index(0)
            for key, size in group.items():
                offsets[key], largest = end, code.let(tirx.max(largest, size))
            end = code.let(end + round_up(largest + ALIGNMENT, ALIGNMENT))
        return offsets, end

    def _sizes(self, code: Code, height: Value, width: Value, threads: Value, sizes: Pointer) -> None:
        code.store(sizes, round_up(8 * self.layout.words, ALIGNMENT))
        code.store(sizes + 1, self._place_buffers(code, height, width)[1] + threads * self.scratch_bytes)

    def _begin(self, code: Code, job: Pointer, weights: Value, workspace: Value, *image: Value) -> None:
        """The addresses arrive as integers, which every 64-bit calling convention passes like pointers."""
        pixels, row_bytes, height, width, bgr, gate_logit = image
        layout, (offsets, scratch) = self.layout, self._place_buffers(code, height, width)
        with code.loop(layout.words) as word:
            code.store(job + word, 0)
        fields = {
            layout.weights: weights,
            layout.scratch: workspace + scratch,
            layout.pixels: pixels,
            layout.row_bytes: row_bytes,
            layout.height: height,
            layout.width: width,
            layout.bgr: bgr,
            layout.gate_logit: tirx.reinterpret("int32", gate_logit).astype(INDEX),
        }
        for word, value in (fields | {layout.address[key]: workspace + at for key, at in offsets.items()}).items():
            code.store(job + word, value)

    def _count_chunks(self, code: Code, words: Pointer, number: Value, chunks: Pointer) -> None:
        for own_number, step in enumerate(self.plan.steps):
            with code.when(number == own_number):
                code.store(chunks, self._job(code, words).chunks(step))

    def _run_chunk(self, code: Code, words: Pointer, number: Value, chunk: Value, scratch: Pointer) -> None:
        for own_number, step in enumerate(self.plan.steps):
            with code.when(number == own_number):
                self._job(code, words).run(step, chunk, scratch)

    def _step(self, code: Code, job: Pointer, number: Value, thread: Value) -> None:
        code.import_llvm(INTRINSICS)
        claimed, finished = job + (self.layout.claimed + number), job + (self.layout.finished + number)
        scratch = code.pointer(job[self.layout.scratch] + thread * self.scratch_bytes)
        chunks, chunk = code.local(1, INDEX), code.local(1, INDEX)
        code.call(self.count_chunks, job, number, chunks)
        code.store(chunk, code.call_external("increment", claimed))
        with code.repeat_while(chunk.load() < chunks.load()):
            code.call(self.run_chunk, job, number, chunk.load(), scratch)
            code.call_external("increment", finished)
            code.store(chunk, code.call_external("increment", claimed))
        _wait(code, finished, chunks.load())

    def _work(self, code: Code, job: Pointer, thread: Value) -> None:
        with code.loop(len(self.plan.steps)) as number:
            code.call(self.step, job, number, thread)

    def _count(self, code: Code, job: Pointer, count: Pointer) -> None:
        code.store(count, sum(job[self.layout.length[listing.regions[0]]] for listing in self.plan.listings))

    def _collect(self, code: Code, words: Pointer, cells: Pointer, values: Pointer) -> None:
        job = self._job(code, words)
        for listing in self.plan.listings:
            passing, layout = listing.regions[0], self.plan.maps[listing.head][0]
            entries, count = job.buffer(passing, INTS), code.let(words[self.layout.length[passing]])
            head = Map(job.buffer(listing.head), layout, *job.size(listing.shift), code.cpu.lanes)
            with code.loop(count) as cell:
                row, column = code.let(entries[2 * cell]), code.let(entries[2 * cell + 1])
                for axis, value in enumerate((1 << listing.shift, row, column)):
                    code.store(cells + (3 * cell + axis), value)
                run = 1 if layout.planar else HEAD_CHANNELS
                with code.loop(HEAD_CHANNELS, step=run) as channel:
                    found = head.at(row.astype(INDEX), column.astype(INDEX), channel).load(run)
                    code.store(values + (HEAD_CHANNELS * cell + channel), found)
            cells, values = code.fix(cells + 3 * count), code.fix(values + HEAD_CHANNELS * count)


def _wait(code: Code, counter: Pointer, goal: Value) -> None:
    seen, waits = code.local(1, INDEX), code.local(1, INDEX)
    code.store(waits, 0)
    code.store(seen, code.call_external("observe", counter))
    with code.repeat_while(seen.load() < goal):
        code.store(waits, waits.load() + 1)
        with code.when(tirx.all(waits.load() > SPINS, waits.load() <= SPINS + YIELDS)):
            code.call_external("give_way")
        with code.when(waits.load() > SPINS + YIELDS):
            code.call_external("nap")
        code.store(seen, code.call_external("observe", counter))


def export_addresses(module: Module, names: list[str]) -> None:
    """Add the tvm-ffi function from n to the address of the n-th name. Its values are two words: type, then bits."""

    def write(code: Code, handle: Pointer, arguments: Pointer, count: Value, result: Pointer) -> None:
        code.import_llvm("".join(ADDRESS_OF.format(name=name) for name in names))
        code.store(result, arguments[0])
        for number, name in enumerate(names):
            with code.when(arguments[1] == number):
                code.store(result + 1, code.call_external(f"address_of_{name}"))

    module.export(f"__tvm_ffi_{ADDRESS_FUNCTION}", module.function([BYTES, WORDS, "int32", WORDS], write))
