"""The policy that picks the sizes at which a picture is searched, and merges what the passes find.

The first pass is at the picture's own size, for the smallest faces. While the picture could hold a face too large for
the network, it is shrunk to an eighth and searched again. Large pictures are searched in tiles, which bounds memory.
"""

import itertools
import math

import cv2
import numpy as np

from gluonface.core.boxes import area, enlarge, intersection, longer_side
from gluonface.core.faces import Faces
from gluonface.core.overlaps import suppress
from gluonface.core.pairs import overlapping_pairs, touching_pairs
from gluonface.inference.interfaces import Finder

SMALLEST_PICTURE = 8
"""A picture with a shorter side holds no face."""
ONE_PASS_SIDE = 480
"""A picture whose shorter side is at most this needs no shrunk pass."""
SHRINK = 8
SMALLEST_SHRUNK_FACE = 28
"""A shrunk pass leaves smaller faces, in its own pixels, to the pass before it."""
PRECISE_SHRUNK_FACE = 64
"""Below this size in a shrunk pass, a face that an earlier pass also found keeps that pass's finer landmarks."""
LARGEST_FINE_FACE = PRECISE_SHRUNK_FACE * SHRINK
"""Larger faces are left to the next pass, if there is one. The network judges them far better when they are shrunk."""
SAME_FACE_IOU = 0.5
TILE_SIDE = 3328
TILE_OVERLAP = 256
"""Tiles start at multiples of this, which every stride divides, and so share the whole picture's grid of cells."""
SEAM_MARGIN = 8
"""A box this near a tile's inner edge may be cut. The next tile, or the next pass, sees that face whole."""
FACE_CORE_MARGIN = -0.1
PART_SHARE = 0.7
"""A box with this share of its area in the core of a larger, better face is a part of that face."""
DOUBTFUL_SCORE = 0.6
CLEAR_SCORE = 0.75
COUNTER_CLOCKWISE = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


def search(finder: Finder, image: np.ndarray, threshold: float) -> Faces:
    """The upright faces, of any size, in a contiguous (H, W, 3) uint8 RGB image."""
    if min(image.shape[:2]) < SMALLEST_PICTURE:
        return Faces.empty()
    passes = _find_own_sizes(finder, image, threshold)
    scale = 1
    while _may_hide_larger_faces(*image.shape[:2]):
        image, scale = _shrink(image), scale * SHRINK
        shrunk = Faces.join(_find_own_sizes(finder, image, threshold))
        passes.append(_new_faces(shrunk, scale, Faces.join(passes)))
    return _merge(passes)


def search_rotations(finder: Finder, image: np.ndarray, threshold: float) -> Faces:
    """`search` at all four right angles. Landmarks keep the order that they have on the upright face."""
    return drop_surroundings(_merge([search_turned(finder, image, threshold, turns) for turns in range(4)]))


def search_turned(finder: Finder, image: np.ndarray, threshold: float, turns: int) -> Faces:
    """The faces that stand upright after 0 to 3 counter-clockwise quarter turns, in pixels of the unturned image."""
    if turns:
        image = cv2.rotate(image, COUNTER_CLOCKWISE[turns])
    faces = search(finder, image, threshold)
    for turn in range(turns):
        faces = faces.turned(image.shape[turn % 2])
    return faces


def drop_surroundings(faces: Faces) -> Faces:
    """Drop the doubtful boxes that have a clear face in their core. Turned, a whole person can pass for a face."""
    outer, inner = _nested_pairs(faces.boxes)
    surrounding = (faces.scores[outer] < DOUBTFUL_SCORE) & (faces.scores[inner] >= CLEAR_SCORE)
    return faces.select(np.delete(np.arange(len(faces)), outer[surrounding]))


def tile_spans(length: int) -> list[tuple[int, int]]:
    """The start and end of the fewest overlapping tiles, of about equal size, that cover a side."""
    steps = max(math.ceil(length / TILE_OVERLAP) - 1, 1)
    count = math.ceil(steps / (TILE_SIDE // TILE_OVERLAP - 1))
    starts = [steps * index // count * TILE_OVERLAP for index in range(count + 1)]
    return [(start, min(end + TILE_OVERLAP, length)) for start, end in itertools.pairwise(starts)]


def _may_hide_larger_faces(height: int, width: int) -> bool:
    """Whether a face could be too large for the network, or, in a tiled picture, for the tiles' overlap."""
    largest_seen = TILE_OVERLAP - 2 * SEAM_MARGIN if max(height, width) > TILE_SIDE else ONE_PASS_SIDE
    return min(height, width) > largest_seen


def _find_own_sizes(finder: Finder, image: np.ndarray, threshold: float) -> list[Faces]:
    """One pass, less the faces that a shrunk pass is going to judge."""
    found = _find_in_tiles(finder, image, threshold)
    if not _may_hide_larger_faces(*image.shape[:2]):
        return found
    return [faces.select(longer_side(faces.boxes) <= LARGEST_FINE_FACE) for faces in found]


def _find_in_tiles(finder: Finder, image: np.ndarray, threshold: float) -> list[Faces]:
    height, width = image.shape[:2]
    if max(height, width) <= TILE_SIDE:
        return [finder.find(image, threshold)]
    found = []
    for (top, bottom), (left, right) in itertools.product(tile_spans(height), tile_spans(width)):
        faces = finder.find(np.ascontiguousarray(image[top:bottom, left:right]), threshold).moved(shift=(left, top))
        tile = np.array([left, top, right, bottom])
        at_seam = (np.abs(faces.boxes - tile) < SEAM_MARGIN) & (tile != [0, 0, width, height])
        found.append(faces.select(~at_seam.any(1)))
    return found


def _shrink(image: np.ndarray) -> np.ndarray:
    """The image at exactly an eighth, less the odd rows and columns. Halving is OpenCV's only fast area filter."""
    for _ in range(int(math.log2(SHRINK))):
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return image


def _new_faces(shrunk: Faces, scale: int, earlier: Faces) -> Faces:
    """What a pass at 1 / `scale` adds to the earlier ones, in pixels of the whole picture."""
    sides, faces = longer_side(shrunk.boxes), shrunk.moved((scale, scale))
    known = np.zeros(len(faces), bool)
    known[overlapping_pairs(faces.boxes, earlier.boxes, SAME_FACE_IOU)[0]] = True
    return faces.select(sides >= np.where(known, PRECISE_SHRUNK_FACE, SMALLEST_SHRUNK_FACE))


def _merge(passes: list[Faces]) -> Faces:
    faces = passes[0] if len(passes) == 1 else Faces.join(passes)
    if len(faces) < 2:
        return faces
    return _drop_parts(suppress(faces))  # also after one pass, since blending can bring two boxes together


def _drop_parts(faces: Faces) -> Faces:
    """Seen close up, an eye or a fold of skin can pass for a face. `faces` must be sorted, best first."""
    whole, part = _nested_pairs(faces.boxes)
    part = part[whole < part]
    return faces.select(np.delete(np.arange(len(faces)), part)) if len(part) else faces


def _nested_pairs(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the outer and the inner box, wherever one lies in the core of another."""
    cores = enlarge(boxes, FACE_CORE_MARGIN)
    outer, inner = touching_pairs(cores, boxes)
    nested = intersection(cores[outer], boxes[inner]) > PART_SHARE * area(boxes[inner])
    return outer[nested], inner[nested]
