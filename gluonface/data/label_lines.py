"""Reading label files line by line, so that every error names its file and line."""

import gzip
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gluonface.core.errors import InputError

LARGEST_NUMBER = 1e30
"""Labels become float32, which ends not far above."""


class Line(NamedTuple):
    """One line of a label file, without the white space around it."""

    path: Path
    number: int
    text: str

    def error(self, expected: str) -> InputError:
        return InputError(f"{self.path}, line {self.number}: expected {expected}, found {self.text[:80]!r}")

    def numbers(self, count: int, meaning: str) -> list[float]:
        """The line as exactly `count` finite numbers. `meaning` describes them in the error."""
        try:
            values = list(map(float, self.text.split()))
        except ValueError:
            values = []
        if len(values) != count or not math.hypot(*values) < LARGEST_NUMBER:
            raise self.error(f"{count} numbers ({meaning})")
        return values

    def face_count(self) -> int:
        """The line as a number of faces."""
        if not self.text.isdecimal() or len(self.text) > 9:
            raise self.error("the number of faces")
        return int(self.text)


def read_lines(path: Path) -> Iterator[Line]:
    """The lines of a UTF-8 text file that are not blank. A file with the suffix .gz is decompressed."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig") as file:
            content = file.read()
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error})") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a complete gzip file ({error})") from error
    stripped = map(str.strip, content.split("\n"))
    return (Line(path, number, text) for number, text in enumerate(stripped, 1) if text)


def read_next_line(lines: Iterator[Line], after: Line, expected: str) -> Line:
    """The next line of a record that began at `after`."""
    line = next(lines, None)
    if line is None:
        raise InputError(f"{after.path}, line {after.number}: the file ends before {expected}")
    return line
