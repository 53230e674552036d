"""Delimited text, split into trimmed fields.

pyarrow splits the chunks that are tidy. The csv module, which is slower but more lenient and
knows each record's line, takes the others.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from sparkbmf.errors import InputError
from sparkbmf.io.formats.files import LONGEST_LINE, Chunk, File
from sparkbmf.io.formats.reading import to_lists
from sparkbmf.io.formats.values import Locate

SPACES = " "  # As a delimiter, this stands for any run of spaces and tabs.
DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe", SPACES: "space"}
COMMENT = re.compile(r"[#%]+(\s|$)")  # The space tells a comment from an id such as #python.
EXCEL_HINT = re.compile(r'"?sep=(.)"?')
HEAD_RECORDS = 1000

Sample = tuple[str, ...]

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


class Record(NamedTuple):
    line: int
    fields: list[str]

    def __str__(self) -> str:
        shown = ", ".join(repr(field[:30]) for field in self.fields[:4])
        return f"line {self.line} ({shown}{', ...' if len(self.fields) > 4 else ''})"


@dataclass(frozen=True)
class Grid:
    """Records of one width. `cells` holds all of the first field, then the second, and so on."""

    lines: NDArray[np.int64]
    cells: pa.Array

    def __len__(self) -> int:
        return len(self.lines)

    def field(self, index: int) -> pa.Array:
        return self.cells.slice(index * len(self), len(self))

    def fields(self, indices: list[int]) -> pa.Array:
        """These fields' cells, record by record."""
        picks = np.add.outer(np.arange(len(self)), np.array(indices, np.int64) * len(self))
        return self.cells.take(picks.ravel())

    def filter(self, keep: NDArray[np.bool_]) -> "Grid":
        if keep.all():
            return self
        width = len(self.cells) // len(self)
        return Grid(self.lines[keep], self.cells.filter(np.tile(keep, width)))


@dataclass(frozen=True)
class Sheet:
    """A delimited file from the line `start` on. `head` holds its first non-blank records."""

    file: File
    delimiter: str
    start: int
    head: list[Record]
    header: list[str] | None = None

    @classmethod
    def open(cls, file: File, delimiter: str | None) -> Self:
        lines = file.head().lines()
        if lines and (hint := EXCEL_HINT.fullmatch(lines[0])):
            delimiter, lines[0] = delimiter or hint[1], "#"
        body = list(dropwhile(lambda line: not line.strip() or COMMENT.match(line), lines))
        start = len(lines) - len(body) + 1
        delimiter = delimiter or _find_delimiter(body[:HEAD_RECORDS], file.suffix)
        records = _split_leniently(Chunk(start, len(body), "\n".join([*body, ""])), delimiter)
        head = list(islice((record for record in records if any(record.fields)), HEAD_RECORDS))
        if not head:
            raise InputError("It holds no rows.")
        # Blank lines at the top stay in, since they may be empty transactions.
        start = start if any(map(str.strip, lines[: start - 1])) else 1
        return cls(file, delimiter, start, head)

    def from_record(self, index: int, header: list[str] | None = None) -> Self:
        if index == len(self.head):
            raise InputError("It holds a header, but no rows.")
        return replace(self, start=self.head[index].line, head=self.head[index:], header=header)

    @cached_property
    def stored_width(self) -> int:
        """The usual number of fields on a line."""
        counts = Counter(len(record.fields) for record in self.head)
        return max(counts, key=lambda width: (counts[width], width))

    @cached_property
    def is_ragged(self) -> bool:
        """Whether lines of another width are too many to be mistakes."""
        usual = sum(len(record.fields) == self.stored_width for record in self.head)
        return usual <= 0.7 * len(self.head)

    @cached_property
    def width(self) -> int:
        """The number of fields, less the empty ones that a spreadsheet leaves at the right."""
        if self.header is not None:
            return len(self.header)
        return min(self.stored_width, max(len(filled(record.fields)) for record in self.head))

    @cached_property
    def samples(self) -> list[Sample]:
        """Each field's first values."""
        padding = [""] * self.width
        return list(zip(*((r.fields + padding)[: self.width] for r in self.head), strict=True))

    def name(self, index: int) -> str:
        """How messages call a field."""
        is_named = self.header is not None and self.header[index]
        return repr(self.header[index]) if self.header and is_named else str(index + 1)

    def describe(self, roles: dict[str, int | None], data: Sequence[int] = ()) -> str:
        """How the file was split, which field plays each role, and which were left out."""
        kind = DELIMITERS.get(self.delimiter, repr(self.delimiter))
        header = "no header" if self.header is None else "with a header"
        parts = [f"{kind}-separated, {header}, data from line {self.start}"]
        parts += [f"{role}: field {self.name(i)}" for role, i in roles.items() if i is not None]
        if roles and (unused := sorted(set(range(self.width)) - {*roles.values(), *data})):
            more = f" and {len(unused) - 5} more" if len(unused) > 5 else ""
            parts.append(f"ignored: field {', '.join(map(self.name, unused[:5]))}{more}")
        return "; ".join(parts)

    def locator(self, grid: Grid, fields: list[int]) -> Locate:
        """Says where a cell of `grid.fields(fields)` came from."""
        n = len(fields)
        return lambda cell: f"Line {grid.lines[cell // n]}, field {self.name(fields[cell % n])}"

    def ids(self, grid: Grid, index: int) -> pa.Array:
        ids = grid.field(index)
        if (blank := is_blank(ids)).any():
            place = self.locator(grid, [index])(int(blank.argmax()))
            raise InputError(f"{place} is blank, but must hold an id. Fill or remove that line.")
        return ids

    def grids(self) -> Iterator[Grid]:
        """All records, less blank ones and repeats of the header."""
        for chunk in self.file.chunks(self.start, quoted=True):
            grid = self._tidy_grid(chunk) or self._lenient_grid(chunk)
            if len(grid) and len(grid := self._without_filler(grid)):
                yield grid

    def lists(self) -> Iterator[tuple[NDArray[np.int64], pa.ListArray]]:
        """Records of any width, blank ones too: their lines, and their fields."""
        for chunk in self.file.chunks(self.start, quoted=True):
            if self._is_plain(chunk):
                yield _line_numbers(chunk), split_lines(chunk.text, self.delimiter)
            elif records := list(_split_leniently(chunk, self.delimiter)):
                lines, fields = zip(*records, strict=True)
                yield np.array(lines), pa.array(fields, pa.list_(pa.string()))

    def _is_plain(self, chunk: Chunk) -> bool:
        return not any(mark in chunk.text for mark in ('"#%' if self.delimiter == SPACES else '"'))

    def _tidy_grid(self, chunk: Chunk) -> Grid | None:
        if self.delimiter == SPACES:
            return self._spaced_grid(chunk) if self._is_plain(chunk) else None
        is_padded = " " in chunk.text or "\t" in chunk.text or not chunk.text.isascii()
        if '"' in chunk.text and (chunk.text.count('"') % 2 or (is_padded and ' "' in chunk.text)):
            return None
        names, data = list(map(str, range(max(self.stored_width, self.width)))), chunk.text.encode()
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
                arrow_csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        cells = pa.concat_arrays([part for column in table.columns for part in column.chunks])
        size = self.width * chunk.n_lines
        if table.num_rows != chunk.n_lines or not is_blank(cells.slice(size)).all():
            return None
        cells = cells.slice(0, size)
        return Grid(_line_numbers(chunk), pc.utf8_trim_whitespace(cells) if is_padded else cells)

    def _spaced_grid(self, chunk: Chunk) -> Grid | None:
        fields = without_blanks(split_lines(chunk.text, SPACES))
        widths = np.diff(fields.offsets.to_numpy())
        if not np.isin(widths, (0, self.width)).all():
            return None
        by_field = np.arange(len(fields.values)).reshape(-1, self.width).T.ravel()
        return Grid(_line_numbers(chunk)[widths > 0], fields.values.take(by_field))

    def _lenient_grid(self, chunk: Chunk) -> Grid:
        records = [r for r in _split_leniently(chunk, self.delimiter) if any(r.fields)]
        for record in records:
            if len(record.fields) < self.width or any(record.fields[self.width :]):
                raise InputError(
                    f"It needs {self.width} fields on {record}, but has {len(record.fields)}. "
                    "Correct that line or, if every line is a list of its own length, "
                    "pass --format transactions."
                )
        cells = [record.fields[index] for index in range(self.width) for record in records]
        return Grid(np.array([r.line for r in records], np.int64), pa.array(cells, pa.string()))

    def _without_filler(self, grid: Grid) -> Grid:
        keep = np.asarray(~is_blank(grid.cells).reshape(self.width, -1).all(axis=0))
        if self.header and pc.any(pc.equal(grid.field(0), self.header[0])).as_py():
            # Files that were joined end to end repeat their header. One of numbers may be data.
            header = pa.array(self.header).take(np.arange(self.width).repeat(len(grid)))
            same = pc.equal(grid.cells, header).to_numpy(zero_copy_only=False)
            if not any(map(str.isdigit, self.header)):
                keep &= ~same.reshape(self.width, -1).all(axis=0)
        return grid.filter(keep)


def filled(fields: list[str]) -> list[str]:
    """The fields up to the last that is not blank."""
    end = len(fields)
    while end and not fields[end - 1]:
        end -= 1
    return fields[:end]


def is_blank(cells: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(pc.binary_length(cells).to_numpy() == 0)


def split_lines(text: str, delimiter: str) -> pa.ListArray:
    """Split text that holds no quotes into lines, and those into fields."""
    return split_cells(pc.split_pattern(pa.array([text[:-1]]), "\n").values, delimiter)


def split_cells(cells: pa.Array, delimiter: str) -> pa.ListArray:
    if delimiter == SPACES:
        return pc.utf8_split_whitespace(cells)
    parts = pc.split_pattern(cells, delimiter)
    return pa.ListArray.from_arrays(parts.offsets, pc.utf8_trim_whitespace(parts.values))


def without_blanks(lists: pa.ListArray) -> pa.ListArray:
    items = lists.flatten()
    keep = ~is_blank(items)
    return to_lists(lists.value_parent_indices().to_numpy()[keep], items.filter(keep), len(lists))


def _line_numbers(chunk: Chunk) -> NDArray[np.int64]:
    return np.arange(chunk.first_line, chunk.first_line + chunk.n_lines)


def _split_leniently(chunk: Chunk, delimiter: str) -> Iterator[Record]:
    is_spaced = delimiter == SPACES
    text = chunk.text.replace("\t", " ") if is_spaced else chunk.text
    # A quote that is never closed swallows the extra blank line, and so gives itself away.
    reader = csv.reader(io.StringIO(text + "\n"), delimiter=delimiter, skipinitialspace=True)
    line = chunk.first_line
    for fields in reader:
        if reader.line_num > chunk.n_lines:
            if fields:
                raise InputError(f"Line {line} opens a quote that is never closed. Close it.")
            return
        fields = [field.strip() for field in fields]
        if not (is_spaced and fields and COMMENT.match(fields[0])):
            yield Record(line, filled(fields) if is_spaced else fields)
        line = chunk.first_line + reader.line_num


def _find_delimiter(lines: list[str], suffix: str) -> str:
    """The mark that the most lines hold outside quotes."""
    lines = [re.sub(r'"[^"]*"', "q", line).strip(" ") for line in lines if line.strip()]
    counts = {mark: sum(mark in line for line in lines) for mark in DELIMITERS if mark != SPACES}
    first, second = sorted(counts, key=counts.__getitem__, reverse=True)[:2]
    usual = {".csv": ",", ".tsv": "\t"}.get(suffix, SPACES)
    if counts[first] <= len(lines) // 3:
        return usual if counts.get(usual) or not any(" " in line for line in lines) else SPACES
    if counts[first] == counts[second] and first != "\t":
        raise InputError(
            f"Its fields could be separated by {first!r} or by {second!r}. "
            f"Pass --delimiter '{first}' or --delimiter '{second}'."
        )
    return first
