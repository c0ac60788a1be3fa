"""From a level's gate to its work lists.

Each passing cell paints its Chebyshev distance into a map of bytes around itself. A list then holds the cells or tiles
that have a distance of at most its radius, row by row, as int32 pairs of row and column.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from tvm import tirx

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
    ceil_div,
    index,
    splat,
)
from gluonface.compiler.kernels.maps import Map
from gluonface.compiler.stages import (
    DIRECT_WEIGHTS_COST,
    TILE_COST,
    WINOGRAD_TILE,
    WINOGRAD_WEIGHTS_COST,
    Layout,
    Region,
    count_tiles,
    is_direct_faster,
    round_up,
)

SPAN = 16
"""Distances are painted and scanned this many at a time."""
FAR = 255


def distance_pitch(width: Value, margin: int) -> Value:
    return round_up(width + 2 * margin + SPAN, SPAN)


def distance_bytes(height: Value, width: Value, margin: int) -> Value:
    return (height + 2 * margin + WINOGRAD_TILE) * distance_pitch(width, margin)


def distance_origin(distances: Pointer, width: Value, margin: int) -> Pointer:
    return distances + (margin * distance_pitch(width, margin) + margin)


def get_list_bytes(region: Region, height: Value, width: Value) -> Value:
    """The capacity of a work list. `split_tiles` lists no more cells than the tiles and their weights would cost."""
    if region.is_split and region.tile == 1:
        return 8 * (TILE_COST * count_tiles(height, width) + WINOGRAD_WEIGHTS_COST)
    return 8 * ceil_div(height, region.tile) * ceil_div(width, region.tile)


def pass_cells(module: Module, layout: Layout, margin: int) -> Value:
    """The function (gate, height, width, logit, distances, entries, length) that lists the passing cells."""

    def write(code: Code, gate: Pointer, height: Value, width: Value, logit: Value, *results: Pointer) -> None:
        distances, entries, length = results
        logits, pitch = Map(gate, layout, height, width, code.cpu.lanes), code.let(distance_pitch(width, margin))
        with code.loop(distance_bytes(height, width, margin), step=SPAN) as offset:
            code.store(distances + offset, splat(tirx.const(FAR, "uint8"), SPAN))
        code.store(length, 0)
        with code.loop(height) as row, _iterate_passing_columns(code, logits, row, logit) as column:
            _append(code, entries, length, row, column)
            _paint(code, distances + (row * pitch + column), pitch, margin)

    kinds = [FLOATS, INDEX, INDEX, "float32", BYTES, INTS, WORDS]
    return module.shared("pass_cells", (layout, margin), lambda: module.function(kinds, write))


@contextmanager
def _iterate_passing_columns(code: Code, logits: Map, row: Value, threshold: Value) -> Iterator[Value]:
    """Loop over the columns of a row whose logit is not below `threshold`."""
    lanes = code.cpu.lanes if logits.layout.planar else 1
    with code.loop(logits.width, step=lanes) as left:
        is_passing = tirx.Not(logits.at(row, left).load(lanes) < splat(threshold, lanes))
        with _iterate_set_bits(code, _get_mask(is_passing, lanes), logits.width - left) as lane:
            yield code.let(left + lane)


@contextmanager
def _iterate_set_bits(code: Code, bits: Value, limit: Value) -> Iterator[Value]:
    """Loop over the indices below `limit` of the set bits among the lowest SPAN."""
    mask = code.local(1, INDEX)
    code.store(mask, bits & ((index(1) << tirx.min(limit, SPAN)) - 1))
    with code.repeat_while(mask.load() != 0):
        bit = code.let(tirx.call_llvm_pure_intrin(INDEX, "llvm.cttz", mask.load(), tirx.const(1, "bool")))
        code.store(mask, mask.load() & (mask.load() - 1))
        yield bit


def list_near(module: Module, tile: int) -> Value:
    """The function (distances, pitch, height, width, radius, entries, length) that lists the tiles within a radius.

    A Winograd tile starts at the first column that needs it, which takes fewer tiles than a fixed grid would.
    """
    unit = 1 if tile == WINOGRAD_TILE else tile

    def write(
        code: Code, distances: Pointer, pitch: Value, height: Value, width: Value, radius: Value, *results: Pointer
    ) -> None:
        entries, length = results
        limit, uncovered = splat(radius.astype("uint8"), SPAN), code.local(1, INDEX)
        code.store(length, 0)
        with code.loop(height, step=tile) as row:
            code.store(uncovered, 0)
            with code.loop(width, step=SPAN) as left:
                nearest = _least([(distances + ((row + i) * pitch + left)).load(SPAN) for i in range(tile)])
                with (
                    _iterate_set_bits(code, _get_mask(nearest <= limit, SPAN), width - left) as lane,
                    code.when(left + lane >= uncovered.load()),
                ):
                    column = code.let(left + lane)
                    _append(code, entries, length, row // unit, column // unit)
                    code.store(uncovered, column // unit * unit + tile)

    kinds = [BYTES, INDEX, INDEX, INDEX, INDEX, INTS, WORDS]
    return module.shared("list_near", tile, lambda: module.function(kinds, write))


def split_tiles(module: Module) -> Value:
    """The function that moves the needed cells of mostly unneeded Winograd tiles from a tile list to a cell list.

    It moves all cells, or none, if that saves more by loading only one method's weights. Its parameters are
    those of `list_near`, and then the entries and the length of the cell list.
    """

    def write(
        code: Code, distances: Pointer, pitch: Value, height: Value, width: Value, radius: Value, *results: Pointer
    ) -> None:
        tiles, tile_count, cells, cell_count = results
        candidate_count = code.let(tile_count.load())

        def load_tile(tile: Value) -> tuple[Value, Value, Value]:
            top, left = (code.let(tiles[2 * tile + axis].astype(INDEX)) for axis in (0, 1))
            rows = [(distances + ((top + i) * pitch + left)).load(WINOGRAD_TILE) for i in range(WINOGRAD_TILE)]
            is_near = tirx.Shuffle(rows, list(range(SPAN))) <= splat(radius.astype("uint8"), SPAN)
            return top, left, code.let(_get_mask(is_near, SPAN))

        needed_count, mixed_cost = code.local(1, INDEX), code.local(1, INDEX)
        code.store(needed_count, 0)
        code.store(mixed_cost, DIRECT_WEIGHTS_COST + WINOGRAD_WEIGHTS_COST)
        with code.loop(candidate_count) as tile:
            count = code.let(tirx.popcount(load_tile(tile)[2]))
            code.store(needed_count, needed_count.load() + count)
            code.store(mixed_cost, mixed_cost.load() + tirx.min(count, TILE_COST))
        direct_cost = needed_count.load() + DIRECT_WEIGHTS_COST
        winograd_cost = candidate_count * TILE_COST + WINOGRAD_WEIGHTS_COST
        uniform_limit = tirx.Select(is_direct_faster(needed_count.load(), candidate_count), index(SPAN), index(0))
        is_mixed = mixed_cost.load() < tirx.min(direct_cost, winograd_cost)
        max_direct_count = code.let(tirx.Select(is_mixed, index(TILE_COST), uniform_limit))
        code.store(tile_count, 0)
        code.store(cell_count, 0)
        with code.loop(candidate_count) as tile:
            top, left, mask = load_tile(tile)
            is_kept = code.let(tirx.popcount(mask) > max_direct_count)
            with code.when(is_kept):
                _append(code, tiles, tile_count, top, left)
            with code.when(tirx.Not(is_kept)), _iterate_set_bits(code, mask, index(SPAN)) as bit:
                row, column = code.let(top + bit // WINOGRAD_TILE), code.let(left + bit % WINOGRAD_TILE)
                with code.when(tirx.all(row < height, column < width)):
                    _append(code, cells, cell_count, row, column)

    kinds = [BYTES, INDEX, INDEX, INDEX, INDEX, INTS, WORDS, INTS, WORDS]
    return module.shared("split_tiles", (), lambda: module.function(kinds, write))


def _get_mask(condition: Value, lanes: int) -> Value:
    """A vector of booleans as the low bits of an integer."""
    if lanes == 1:
        return condition.astype(INDEX)
    bits = tirx.Shuffle([tirx.const(1 << lane, "int32") for lane in range(lanes)], list(range(lanes)))
    selected = tirx.Select(condition, bits, splat(tirx.const(0, "int32"), lanes))
    return tirx.call_llvm_pure_intrin("int32", "llvm.vector.reduce.or", selected).astype(INDEX)


def _least(values: list[Value]) -> Value:
    return values[0] if len(values) == 1 else tirx.min(values[0], _least(values[1:]))


def _append(code: Code, entries: Pointer, length: Pointer, row: Value, column: Value) -> None:
    count = code.let(length.load())
    code.store(entries + 2 * count, row.astype("int32"))
    code.store(entries + (2 * count + 1), column.astype("int32"))
    code.store(length, count + 1)


def _paint(code: Code, corner: Pointer, pitch: Value, margin: int) -> None:
    side = 2 * margin + 1
    with code.loop(side) as down:
        vertical = splat(tirx.max(down - margin, margin - down).astype("uint8"), SPAN)
        for first in range(0, side, SPAN):
            steps = [abs(across - margin) if across < side else FAR for across in range(first, first + SPAN)]
            horizontal = tirx.Shuffle([tirx.const(step, "uint8") for step in steps], list(range(SPAN)))
            place = corner + (down * pitch + first)
            code.store(place, tirx.min(place.load(SPAN), tirx.max(horizontal, vertical)))
