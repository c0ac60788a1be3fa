"""Reading video files."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.pixels import MAX_PIXELS

DEMUXERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,dv,h264,hevc,yuv4mpegpipe"
"""The containers that may be opened. Others, such as playlists, would make FFmpeg open further files and hosts."""
STATE_THEIR_LENGTH = ("mov", "matroska")
ONLY_DECODING_TIMES = ("avi", "asf")
MISSING_SECONDS = 0.5
"""A video that ends this much, and two frames, before its stated length is truncated."""
FALLBACK_RATE = Fraction(25)
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Older PyAV fails on a title that is not UTF-8, unless told otherwise."""


class Video:
    """The main video stream of a file. Every failure to read it is an InputError.

    Attributes:
        first: The first frame, which stands for the size and colour format of all.
        rate: Frames a second, on average.
        display_matrix: FFmpeg's nine numbers that tell a player how to turn the frames, if the file has them.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path
        with self.open() as container, self._naming_failures():
            stream = self._main_stream(container)
            first = next(container.decode(stream), None)
            if first is None:
                raise InputError(f"{path}: the video has no frames")
            self.first: av.VideoFrame = first
            self.rate = _fraction(stream.average_rate or stream.guessed_rate or FALLBACK_RATE)
            self.time_base = _fraction(stream.time_base)
            self.pixel_aspect = _fraction(stream.sample_aspect_ratio or 1)
            self._has_pts = container.format.name not in ONLY_DECODING_TIMES
            self._start = (container.start_time or 0) / av.time_base
        matrix = first.side_data.get("DISPLAYMATRIX")
        self.display_matrix = None if matrix is None else np.frombuffer(bytes(matrix), np.int32).tolist()
        a, b, _, c, d, *_ = self.display_matrix or (1, 0, 0, 0, 1)  # x, y is shown at ax + cy, bx + dy
        self._transposed = abs(b) > abs(a)
        self._flipped = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The PyAV container. It is opened through a file object, so that no file name is taken for a URL."""
        with Path(self.path).open("rb") as file:
            try:
                options = {"format_whitelist": DEMUXERS, "max_pixels": str(MAX_PIXELS)}
                container = av.open(file, options=options, **LENIENT_TAGS)
            except (av.FFmpegError, OSError) as error:
                raise InputError(
                    f"{self.path}: not an image or video in a supported format, or it is truncated or damaged"
                ) from error
            with container:
                yield container

    def frames(self, on_audio: Callable[[av.Packet], None] | None = None) -> Iterator[av.VideoFrame]:
        """The stored frames, with rising timestamps. `on_audio` gets the audio packets that lie between them."""
        step = max(round(1 / (self.rate * self.time_base)), 1)
        previous, shift = None, 0
        for packet in self._packets():
            assert packet.stream is not None  # it was demuxed
            if packet.stream.type == "audio":
                if on_audio:
                    on_audio(packet)
                continue
            with self._naming_failures():
                decoded = packet.decode()
            for frame in decoded:
                expected = 0 if previous is None else previous + step
                stamp = frame.pts if self._has_pts else frame.dts
                if stamp is not None and previous is not None and stamp + shift < previous - 2 * step:
                    shift = expected - stamp  # recordings joined end to end restart their clock
                pts = expected if stamp is None else stamp + shift
                frame.pts = previous = pts if previous is None else max(pts, previous + 1)
                frame.time_base = self.time_base
                yield frame

    def time(self, frame: av.VideoFrame) -> float:
        """The seconds from the start of the file to one of `frames()`."""
        assert frame.time is not None
        return max(frame.time - self._start, 0.0)

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        """A frame as a player turns it, as (H, W, 3) uint8 RGB."""
        with self._naming_failures():
            pixels: np.ndarray = av.video.reformatter.VideoReformatter().reformat(frame, format="rgb24").to_ndarray()
        if self._transposed:
            pixels = cv2.transpose(pixels)
        for flipped, code in zip(self._flipped, (1, 0), strict=True):
            if flipped:
                pixels = cv2.flip(pixels, code)
        return np.ascontiguousarray(pixels)

    def stored_boxes(self, boxes: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
        """(N, 4) boxes on `pixels(frame)` as boxes on the stored frame."""
        boxes = boxes.copy()
        shown = (frame.height, frame.width) if self._transposed else (frame.width, frame.height)
        for axis in np.flatnonzero(self._flipped):
            boxes[:, [axis, axis + 2]] = shown[axis] - boxes[:, [axis + 2, axis]]
        return boxes[:, [1, 0, 3, 2]] if self._transposed else boxes

    def _main_stream(self, container: Any) -> Any:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams:
            raise InputError(f"{self.path}: the file has no video stream")
        if streams[0].codec_context is None:
            raise InputError(f"{self.path}: there is no decoder for this video's codec")
        return streams[0]

    def _packets(self) -> Iterator[av.Packet]:
        """The packets of the main video stream and of the audio streams."""
        with self.open() as container, self._naming_failures():
            main, end = self._main_stream(container), 0.0
            for packet in container.demux():
                if packet.pts is not None:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == main.index or packet.stream.type == "audio":
                    yield packet
            stated = (container.duration or 0) / av.time_base
            if container.format.name.startswith(STATE_THEIR_LENGTH) and stated - end > MISSING_SECONDS + 2 / self.rate:
                raise InputError(f"{self.path}: the video is truncated, at {end:.1f} of {stated:.1f} seconds")

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise InputError(f"{self.path}: the video is truncated or damaged ({error.strerror})") from error


def _fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)
