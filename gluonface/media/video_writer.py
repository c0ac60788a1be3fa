"""Writing an edited copy of a video: its audio, timing, rotation and colour tags, and nothing else of it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.files import atomic_path
from gluonface.media.inputs import VIDEO_SUFFIXES
from gluonface.media.video import Video

PLANAR_FORMATS = ("yuv420p", "yuv422p", "yuv444p", "yuv420p10le", "yuv422p10le", "yuv444p10le")
H264 = "libx264", {"crf": "18", "preset": "veryfast"}
VIDEO_ENCODERS = {
    ".webm": ("libvpx-vp9", {"crf": "24", "b": "0", "cpu-used": "4", "row-mt": "1"}),
    ".avi": (H264[0], {**H264[1], "bf": "0"}),  # AVI cannot time reordered frames
    ".wmv": ("wmv2", {"qmin": "2", "qmax": "2"}),
    **dict.fromkeys((".mpg", ".mpeg"), ("mpeg2video", {"qmin": "2", "qmax": "2"})),
}
AUDIO_ENCODERS = {".webm": "libopus", ".mpg": "mp2", ".mpeg": "mp2"}
AUDIO_RATE = 48_000

logger = logging.getLogger(__name__)


class VideoWriter:
    """Encodes frames into an open container. Made by `write_video`."""

    def __init__(self, video: Video, container: Any, suffix: str) -> None:
        self._container = container
        self._stream = self._add_video(video, *VIDEO_ENCODERS.get(suffix, H264))
        self._copied: dict[int, Any] = {}
        self._converted: dict[int, Any] = {}
        with video.open() as source:
            for audio in source.streams.audio:
                if audio.codec_context is None:
                    logger.warning("%s: audio stream %d has an unknown codec and is left out", video.path, audio.index)
                else:
                    self._add_audio(audio, AUDIO_ENCODERS.get(suffix, "aac"))

    def editable(self, frame: av.VideoFrame) -> tuple[av.VideoFrame, list[np.ndarray]]:
        """A frame in the output's size and format, and writable (h, w) views of its Y, U and V planes."""
        codec = self._stream.codec_context
        frame = frame.reformat(
            codec.width,
            codec.height,
            codec.pix_fmt,
            dst_colorspace=codec.colorspace,
            dst_color_range=codec.color_range,
        )
        frame.make_writable()  # the decoder still predicts later frames from these pixels
        sample = np.uint16 if codec.pix_fmt.endswith("le") else np.uint8
        planes: Sequence[Any] = frame.planes
        return frame, [np.frombuffer(plane, sample).reshape(plane.height, -1)[:, : plane.width] for plane in planes]

    def write_frame(self, frame: av.VideoFrame) -> None:
        frame.pict_type = av.video.frame.PictureType.NONE
        self._container.mux(self._stream.encode(frame))

    def write_audio(self, packet: av.Packet) -> None:
        """Take over a packet of the source's audio."""
        assert packet.stream is not None  # it was demuxed
        index = packet.stream.index
        if index in self._converted:
            for samples in packet.decode():
                self._container.mux(self._converted[index].encode(samples))
        elif index in self._copied and packet.size:
            packet.stream = self._copied[index]
            self._container.mux(packet)

    def flush(self) -> None:
        for stream in (self._stream, *self._converted.values()):
            self._container.mux(stream.encode(None))

    def _add_video(self, video: Video, encoder: str, options: dict[str, str]) -> Any:
        first = video.first
        stream = self._container.add_stream(encoder, video.rate, options)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = first.width, first.height, _pixel_format(first, codec.codec)
        stream.time_base = codec.time_base = 1 / video.rate if encoder == "mpeg2video" else video.time_base
        codec.color_primaries, codec.color_trc = first.color_primaries, first.color_trc
        if first.format.is_rgb or first.format.has_palette:
            codec.colorspace = av.video.reformatter.Colorspace.ITU709
            codec.color_range = av.video.reformatter.ColorRange.MPEG
        else:
            codec.colorspace, codec.color_range = first.colorspace, first.color_range
        codec.flags |= av.codec.context.Flags.frame_duration
        codec.sample_aspect_ratio = video.pixel_aspect
        stream.set_display_matrix(video.display_matrix)
        return stream

    def _add_audio(self, audio: Any, encoder: str) -> None:
        """Copy a stream where the container can hold its codec, and convert it otherwise."""
        if audio.codec_context.name in self._container.supported_codecs:
            stream = self._copied[audio.index] = self._container.add_stream_from_template(audio)
        else:
            layout = "mono" if audio.codec_context.channels == 1 else "stereo"
            stream = self._converted[audio.index] = self._container.add_stream(encoder, AUDIO_RATE, layout=layout)
        if audio.language:
            stream.metadata["language"] = audio.language


@contextmanager
def write_video(video: Video, path: Path) -> Iterator[VideoWriter]:
    """Yield a writer for a copy of `video`. The file appears at `path` only if the block succeeds."""
    suffix = path.suffix.lower()
    if suffix not in VIDEO_SUFFIXES:
        raise InputError(f"{path}: the name of a video must end in one of {' '.join(VIDEO_SUFFIXES)}")
    try:
        with atomic_path(path.absolute()) as partial, av.open(str(partial), "w") as container:
            writer = VideoWriter(video, container, suffix)
            yield writer
            writer.flush()
    except av.FFmpegError as error:
        raise InputError(f"{video.path}: cannot be written as {path} ({error.strerror})") from error


def _pixel_format(frame: av.VideoFrame, codec: Any) -> str:
    """The planar format nearest to the frame's that the codec can encode."""
    name = frame.format.name.replace("yuvj", "yuv")
    if name not in PLANAR_FORMATS:
        name = "yuv420p10le" if frame.format.components[0].bits > 8 else "yuv420p"
    if frame.width % 2 or frame.height % 2:  # H.264 cannot halve the colour planes of an odd size
        name = "yuv444p" + name[len("yuv444p") :]
    return name if name in [supported.name for supported in codec.video_formats] else "yuv420p"
