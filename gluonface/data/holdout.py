"""The fixed tenth of a directory's images that a recipe can leave out of training, for evaluation."""

import zlib
from pathlib import PurePath


def is_held_out(path: PurePath) -> bool:
    """Whether the CRC-32 of the file name is a multiple of 10. Adding or moving images does not change the result."""
    return zlib.crc32(path.name.encode(errors="surrogateescape")) % 10 == 0
