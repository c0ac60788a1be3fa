"""CSV files that assign attributes to labelled faces, in the format of amazon-science/widerface-demographics."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gluonface.core.errors import InputError

FILE_COLUMN = "file"
FACE_COLUMN = "face"
DELIMITERS = ",;\t|"
MAX_CELL_LINE_BREAKS = 1
"""An unclosed quote would otherwise silently merge all later rows into one cell."""
FACE_INDEX_PATTERN = re.compile(r"(\d{1,9})([.,]0+)?")
"""Spreadsheets and pandas may write an integer with a zero fractional part."""


class FaceAttributes(NamedTuple):
    """One CSV row.

    Attributes:
        location: The CSV path and line number, for error messages.
        file_name: The image path as written.
        face_index: The zero-based index into that image's labelled boxes.
        values: Attribute name to value, without the empty cells.
    """

    location: str
    file_name: str
    face_index: int
    values: dict[str, str]


def read_face_attributes(path: Path) -> list[FaceAttributes]:
    """Read a UTF-8 CSV file. Every named column other than `file` and `face` is an attribute.

    Column names are lower-cased. Values that differ only in letter case take the first spelling in their column.
    """
    columns, rows = _find_header(path)
    attribute_names = [name for name in columns if name not in ("", FILE_COLUMN, FACE_COLUMN)]
    spellings: dict[tuple[str, str], str] = {}
    faces = []
    for location, cells in rows:
        if any(cells[len(columns) :]):
            raise InputError(f"{location}: {len(cells)} cells for {len(columns)} columns; quote values with delimiters")
        record = dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))
        index_match = FACE_INDEX_PATTERN.fullmatch(record[FACE_COLUMN])
        if index_match is None:
            raise InputError(f"{location}: {FACE_COLUMN}={record[FACE_COLUMN]!r} must be a zero-based box index")
        values = {
            name: spellings.setdefault((name, record[name].casefold()), record[name])
            for name in attribute_names
            if record[name]
        }
        faces.append(FaceAttributes(location, record[FILE_COLUMN], int(index_match[1]), values))
    if not spellings:
        raise InputError(f"{path} has no attribute values: it needs rows, and a column besides 'file' and 'face'")
    return faces


def _find_header(path: Path) -> tuple[list[str], Iterator[tuple[str, list[str]]]]:
    """Return the column names and the rows after them. The header is the first row with both required columns."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' ({error})") from error
    for delimiter in DELIMITERS:
        rows = _parse_rows(path, text, delimiter)
        for location, cells in rows:
            columns = [cell.lower().replace(" ", "_") for cell in cells]
            if FILE_COLUMN in columns and FACE_COLUMN in columns:
                duplicates = [name for name in columns if name and columns.count(name) > 1]
                if duplicates:
                    raise InputError(f"{location}: the header has more than one column {duplicates[0]!r}")
                return columns, rows
    first_line = text.strip().partition("\n")[0][:80]
    raise InputError(f"{path} has no header row with the columns 'file' and 'face'; it starts with {first_line!r}")


def _parse_rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the location and the whitespace-normalized cells of each non-blank row."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cell.count("\n") > MAX_CELL_LINE_BREAKS for cell in row):
                raise csv.Error("a cell spans several lines: check for an unclosed quote")
            cells = [" ".join(cell.split()) for cell in row]
            if any(cells):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: invalid CSV ({error})") from error
