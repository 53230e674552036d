"""Whether a field holds lists, and how its cells are split into labels."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.errors import InputError
from sparkbmf.io.formats.brackets import NO_LIST, SURE, mostly_bracketed, outline, split_bracketed
from sparkbmf.io.formats.id_fields import repeats
from sparkbmf.io.formats.options import FormatOptions, as_mark
from sparkbmf.io.formats.sheet import HEAD_RECORDS, SPACES, Sheet, split_cells, without_blanks
from sparkbmf.io.formats.values import Locate

MARKS = "|;," + SPACES
DATABASE_NULL = "\\N"


class Splitter:
    """Splits one file's lists. If its top shows no separator, the first lines that do decide."""

    def __init__(
        self, top: Sequence[str], options: FormatOptions, rows_repeat: bool = False
    ) -> None:
        self.separator, self.is_bracketed = as_mark(options.list_separator), False
        self.rows_repeat = rows_repeat  # Then each line may well hold one label of several words.
        self._judge(top)

    def __str__(self) -> str:
        brackets = " in brackets" if self.is_bracketed else ""
        return f"lists{brackets}" + (f" split at {self.separator!r}" if self.separator else "")

    def split(self, cells: pa.Array, locate: Locate) -> pa.ListArray:
        if not self.is_bracketed:
            self._judge_again(cells, r"[\[{(]")
        if self.separator is None:
            self._judge_again(cells, f"[{MARKS}]")
        if self.is_bracketed:
            return split_bracketed(cells, self.separator or ",", locate)
        cells = pc.if_else(pc.equal(cells, DATABASE_NULL), "", cells)
        return without_blanks(split_cells(cells, self.separator or ","))

    def _judge_again(self, cells: pa.Array, signs: str) -> None:
        telling = cells.filter(pc.match_substring_regex(cells, signs)).unique()[:HEAD_RECORDS]
        if len(telling):
            self._judge([*dict.fromkeys(telling.to_pylist() + cells[:HEAD_RECORDS].to_pylist())])

    def _judge(self, cells: Sequence[str]) -> None:
        self.is_bracketed |= mostly_bracketed(cells) or any(map(SURE.match, cells))
        if self.separator is not None:
            return
        cells = [*map(outline, cells)] if self.is_bracketed else cells
        mark, example = _first_mark(cells)
        may_be_pairs = self.rows_repeat and not self.is_bracketed
        if mark == SPACES and (may_be_pairs or not _separates(mark, cells)):
            raise _one_or_several(example, "--list-separator ,", "--list-separator space")
        self.separator = mark


def holds_lists(sheet: Sheet, row: int, col: int, options: FormatOptions) -> bool:
    """Whether a field that is not named as a list holds lists, and not single column ids."""
    cells = sheet.samples[col]
    if options.list_separator:
        return True
    mark, example = _first_mark(cells)
    if mostly_bracketed(cells):
        if not repeats(sheet, row):
            return True
        # On the several lines of a row, (1, 2) may be a point, and {3F25-04E0} is a GUID.
        if example.startswith("("):
            raise _one_or_several(example, "--format pairs", "--format lists")
        return bool(mark) or any(map(SURE.match, cells))
    if not mark or (mark == SPACES and not _parts_recur(mark, cells)) or repeats(sheet, row):
        return False
    if mark != SPACES and _separates(mark, cells):
        return True
    several = "--list-separator space" if mark == SPACES else "--format lists"
    raise _one_or_several(example, "--format pairs", several)


def _first_mark(cells: Sequence[str]) -> tuple[str | None, str]:
    """The likeliest separator that occurs, and a cell that holds it."""
    return next(((mark, cell) for mark in MARKS for cell in cells if mark in cell), (None, ""))


def _separates(mark: str, cells: Sequence[str]) -> bool:
    """Lists vary in length, unlike names made to a pattern, such as `Sales Read`."""
    lengths = {cell.count(mark) for cell in cells if cell}
    is_varied = len(lengths) > 1 or _are_codes(mark, cells)
    return mark == "|" or (is_varied and _parts_recur(mark, cells))


def _parts_recur(mark: str, cells: Sequence[str]) -> bool:
    """Labels come back in other combinations, which the parts of a name seldom do."""
    parts = _parts(mark, cells)
    return _are_codes(mark, cells) or 2 * sum(n > 1 for n in parts.values()) >= len(parts)


def _are_codes(mark: str, cells: Sequence[str]) -> bool:
    return all(any(map(str.isdigit, part)) for part in _parts(mark, cells))


def _parts(mark: str, cells: Sequence[str]) -> Counter[str]:
    parts = (part.strip() for cell in set(cells) for part in cell.split(mark))
    return Counter(part for part in parts if part.lower() not in NO_LIST)


def _one_or_several(cell: str, one: str, several: str) -> InputError:
    return InputError(
        f"{cell[:60]!r} could be one label or several. Pass {one} if one, or {several} if several."
    )
