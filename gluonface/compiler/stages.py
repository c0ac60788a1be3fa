"""What a plan is made of. Nothing here holds a weight, so equal descriptions share one compiled kernel."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gluonface.compiler.chains import Family

WINOGRAD_TILE = 4
WINOGRAD_POINTS = 36
STRIDED_WEIGHT_SIDE = 4
"""The side of the transformed window of a "strided" kernel's weights."""
TILE_COST = 6
DIRECT_WEIGHTS_COST = 8
WINOGRAD_WEIGHTS_COST = 32
"""The time of one Winograd tile, and of loading each method's weights from memory, in directly convolved cells."""


def round_up(value: Any, multiple: int) -> Any:
    """For numbers and TIR expressions alike."""
    return (value + (multiple - 1)) // multiple * multiple


def count_tiles(height: Any, width: Any) -> Any:
    """The Winograd tiles that cover a map. For numbers and TIR expressions alike."""
    return ((height + WINOGRAD_TILE - 1) // WINOGRAD_TILE) * ((width + WINOGRAD_TILE - 1) // WINOGRAD_TILE)


def is_direct_faster(cell_count: Any, tile_count: Any) -> Any:
    """Whether convolving the cells directly costs less than the Winograd tiles that cover them."""
    return cell_count + DIRECT_WEIGHTS_COST < tile_count * TILE_COST + WINOGRAD_WEIGHTS_COST


class Layout(NamedTuple):
    """How a map is stored.

    Channels-last is [row][column][depth], where `depth` is the channel count rounded up to whole vectors and the spare
    lanes hold finite values. Planar is [row][channel][column], with the columns rounded up to whole vectors.
    """

    channels: int
    depth: int
    planar: bool


@dataclass(frozen=True)
class Layer:
    """An operation as a kernel sees it.

    Attributes:
        terms: The weights for each channel of the result, the bias left out.
        tile: For a convolution, the rows and vectors of its product's register tile.
        panel: The packed weights are [channel // panel][bias, then terms][channel % panel].
        weights: Where they start, counted in floats from the stage's.
        combine: "add", "multiply", or "" if there is no operand.
        operand_shift: The operand is read at coordinates shifted right by this.
        shares_matrix: The matrix lies at the stage's `matrices`, where other levels read it too. The layer's own
            weights are then a scale and a bias, packed like those of an elementwise layer.
    """

    kind: str
    result: Layout
    kernel: int
    stride: int
    max_offset: float
    activation: str
    combine: str
    operand_shift: int
    terms: int
    tile: tuple[int, int]
    panel: int
    weights: int
    shares_matrix: bool = False

    @property
    def has_scale(self) -> bool:
        return self.kind == "elementwise" or self.shares_matrix


@dataclass(frozen=True)
class Kernel:
    """A chain's code. `sources` are the parts of its first input; a listed kernel runs over a work list."""

    family: Family
    sources: tuple[Layout, ...]
    layers: tuple[Layer, ...]
    listed: bool


class Region(NamedTuple):
    """A work list: squares of `tile` × `tile` cells that cover all within `radius` of a level's passing cells.

    A tile of 2 stands for one cell of the next coarser level. Two lists with `is_split` cover the cells together: one
    holds Winograd tiles, and the other, with a tile of 1, the cells that are cheaper to convolve directly.
    """

    shift: int
    radius: int
    tile: int
    is_split: bool = False


@dataclass(frozen=True)
class Stage:
    """One call of a kernel.

    Attributes:
        name: The map that it writes. A "winograd" stage and the "cells" stage after it share the cells of one map.
        reads: The parts of the first input, then the field of a deformable convolution, then the operands.
        shift: That of the first input.
        weights: Where its weights start, in floats.
        matrices: Where the matrices of a layer with `shares_matrix` start.
    """

    name: str
    kernel: Kernel
    reads: tuple[str, ...]
    shift: int
    region: Region | None
    weights: int
    matrices: int


@dataclass(frozen=True)
class Listing:
    """The step that turns a level's gate into its work lists, the first of which holds the passing cells."""

    gate: str
    head: str
    regions: tuple[Region, ...]

    @property
    def shift(self) -> int:
        return self.regions[0].shift

    @property
    def margin(self) -> int:
        """The largest distance from a passing cell that a kernel asks about."""
        return max(region.radius for region in self.regions) + 1
