"""Following faces through a video, to cover them in the frames where the detector loses them."""

import bisect
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from gluonface.core.boxes import enlarge, iou
from gluonface.core.pairs import touching_pairs

MATCH_MARGIN = 0.5
"""Boxes are enlarged by this before matching, since a small face can move by more than its size in one frame."""
MATCH_IOU = 0.1
SPEED_SIGHTINGS = 6
REACH_PER_SIGHTING = 3
"""Each sighting lets a track reach this many frames beyond its ends, so that one false alarm is not held for long."""

Frame = TypeVar("Frame")


class Track:
    """The sightings of one face: rising frame numbers, and a (4,) box for each."""

    def __init__(self, number: int, box: np.ndarray) -> None:
        self.numbers, self.boxes = [number], [box]

    def add(self, number: int, box: np.ndarray, memory: int) -> None:
        """Note a sighting, and forget all but the last `memory`."""
        self.numbers.append(number)
        self.boxes.append(box)
        del self.numbers[:-memory], self.boxes[:-memory]

    def extrapolate(self, number: int) -> np.ndarray:
        """The box at a frame before the first sighting or after the last, if the face kept its speed."""
        span = min(SPEED_SIGHTINGS, len(self.numbers)) - 1
        end, other = (0, span) if number < self.numbers[0] else (-1, -1 - span)
        if not span:
            return self.boxes[end]
        moved = self.boxes[end] - self.boxes[other]
        speed = (moved[:2] + moved[2:]) / (2 * (self.numbers[end] - self.numbers[other]))
        return self.boxes[end] + np.concatenate([speed, speed]) * (number - self.numbers[end])

    def guesses(self, number: int, longest_gap: int) -> list[np.ndarray]:
        """The boxes to cover in a frame where the face was not seen."""
        after = bisect.bisect_left(self.numbers, number)
        if after < len(self.numbers) and self.numbers[after] == number:
            return []
        if 0 < after < len(self.numbers):
            share = (number - self.numbers[after - 1]) / (self.numbers[after] - self.numbers[after - 1])
            return [self.boxes[after - 1] * (1 - share) + self.boxes[after] * share]
        end = -1 if after else 0
        if abs(number - self.numbers[end]) > min(longest_gap, REACH_PER_SIGHTING * len(self.numbers)):
            return []
        return [self.boxes[end], self.extrapolate(number)]  # it may have stopped, or gone on


def bridge(frames: Iterable[tuple[Frame, np.ndarray]], longest_gap: int) -> Iterator[tuple[Frame, np.ndarray]]:
    """Add to each frame's (N, 4) boxes those of faces that are seen up to `longest_gap` frames before or after it.

    Frames come out in order, and only a few more than `longest_gap` are held at a time.
    """
    delay = longest_gap + 1
    tracks: list[Track] = []
    held: deque[tuple[int, Frame, np.ndarray]] = deque()

    def release() -> tuple[Frame, np.ndarray]:
        number, frame, boxes = held.popleft()
        guesses = [box for track in tracks for box in track.guesses(number, longest_gap)]
        tracks[:] = [track for track in tracks if track.numbers[-1] + longest_gap >= number]
        return frame, np.array([*boxes, *guesses], np.float32).reshape(-1, 4)

    for number, (frame, boxes) in enumerate(frames):
        alive = [track for track in tracks if number - track.numbers[-1] <= delay]
        matches = _match(np.array([track.extrapolate(number) for track in alive]).reshape(-1, 4), boxes)
        for index, box in enumerate(boxes):
            if index in matches:
                alive[matches[index]].add(number, box, delay + SPEED_SIGHTINGS)
            else:
                tracks.append(Track(number, box))
        held.append((number, frame, boxes))
        if len(held) > delay:
            yield release()
    while held:
        yield release()


def _match(expected: np.ndarray, seen: np.ndarray) -> dict[int, int]:
    """For the boxes in `seen` that continue one in `expected`, that one's index. The closest pairs go first."""
    expected, seen = enlarge(expected, MATCH_MARGIN), enlarge(seen, MATCH_MARGIN)
    in_expected, in_seen = touching_pairs(expected, seen)
    overlap = iou(expected[in_expected], seen[in_seen])
    matches: dict[int, int] = {}
    taken = set()
    for pair in np.argsort(-overlap, kind="stable")[: np.count_nonzero(overlap >= MATCH_IOU)]:
        track, box = int(in_expected[pair]), int(in_seen[pair])
        if track not in taken and box not in matches:
            matches[box] = track
            taken.add(track)
    return matches
