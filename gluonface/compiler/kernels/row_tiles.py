"""Splitting a map into the rectangles that a fused kernel computes row by row."""

from typing import NamedTuple

from tvm import tirx

from gluonface.compiler.kernels.builder import Code, Value, ceil_div


class RowTile(NamedTuple):
    top: Value
    left: Value
    row_count: Value
    column_count: Value


class RowTiling(NamedTuple):
    """The fewest tiles of at most `max_rows` × `max_columns` cells, with sides that differ by at most one."""

    max_rows: int
    max_columns: int

    def count_tiles(self, height: Value, width: Value) -> Value:
        return ceil_div(height, self.max_rows) * ceil_div(width, self.max_columns)

    def get_tile(self, code: Code, index: Value, height: Value, width: Value) -> RowTile:
        tiles_per_row = code.let(ceil_div(width, self.max_columns))
        top, row_count = _split(code, height, ceil_div(height, self.max_rows), tirx.truncdiv(index, tiles_per_row))
        left, column_count = _split(code, width, tiles_per_row, tirx.truncmod(index, tiles_per_row))
        return RowTile(top, left, row_count, column_count)


def _split(code: Code, length: Value, part_count: Value, index: Value) -> tuple[Value, Value]:
    """The start and the length of part `index`."""
    start, end = (code.let(tirx.truncdiv(length * edge, part_count)) for edge in (index, index + 1))
    return start, code.let(end - start)
