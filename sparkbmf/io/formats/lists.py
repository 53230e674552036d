"""Delimited text with a list on each line: within one field, or as the fields themselves."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.blocks.features import to_vectors
from sparkbmf.errors import InputError
from sparkbmf.io.formats.header import SAY_WHETHER_HEADER, Roles, find_roles
from sparkbmf.io.formats.options import FormatOptions, as_mark
from sparkbmf.io.formats.reading import Need, Reading, positions, to_lists
from sparkbmf.io.formats.sheet import SPACES, Sheet, filled, is_blank, split_cells, without_blanks
from sparkbmf.io.formats.values import all_numbers, to_numbers

MARKS = "|;,"
BRACKETED = re.compile(r"\[.*\]|\{.*\}")  # As Python, JSON and PostgreSQL write lists.


def read_transactions(sheet: Sheet, options: FormatOptions) -> Reading:
    first, *others = sheet.head
    items = {item for record in others for item in record.fields}
    is_apart = not (all_numbers(first.fields) or items & set(filled(first.fields)))
    if options.header == "auto" and is_apart and len(others) >= 10 and len(items) < len(others):
        raise InputError(f"The fields on {first} could be names or data. {SAY_WHETHER_HEADER}")
    if options.header == "yes":
        sheet = sheet.from_record(1, first.fields)
    lists = (without_blanks(fields) for _, fields in sheet.lists())
    description = f"transactions ({sheet.describe({})}; a blank line is an empty row)"
    return Reading(_row_per_line(lists), description)


def read_list_column(sheet: Sheet, options: FormatOptions) -> Reading:
    """Below its name, the only field fills each line, however the line was split."""
    body = replace(sheet.from_record(1), start=sheet.head[0].line + 1)
    cells = [sheet.delimiter.join(record.fields) for record in body.head]
    separator = as_mark(options.list_separator) or _find_separator(cells)
    lines = (pc.binary_join(fields, sheet.delimiter) for _, fields in body.lists())
    lists = (_split(part, separator, _is_bracketed(cells)) for part in lines)
    return Reading(_row_per_line(lists), f"a list on each line, split at {separator!r}")


def _row_per_line(parts: Iterator[pa.ListArray]) -> Iterator[pa.RecordBatch]:
    n_rows = n_blank = 0  # Blank lines are held back, since those at the end are not rows.
    for items in parts:
        rows = items.value_parent_indices().to_numpy() + n_blank
        count = int(rows[-1]) + 1 if len(rows) else 0
        lists = to_lists(rows, items.values, count)
        yield pa.record_batch({"row": positions(n_rows, count), "cols": lists})
        n_rows, n_blank = n_rows + count, n_blank + len(items) - count


def looks_like_lists(sheet: Sheet, options: FormatOptions) -> bool:
    """Whether the second of two fields holds lists, and not single column ids."""
    if sheet.width != 2:
        return False
    ids, cells = sheet.samples
    if options.list_separator or _is_bracketed(cells):
        return True
    if len(set(ids)) < len(ids):
        return False
    marks = [mark for mark in MARKS + SPACES if any(mark in cell for cell in cells)]
    if marks and _separates(marks[0], cells):
        return True
    if marks and marks[0] != SPACES:
        raise InputError(
            f"Its second field holds {marks[0]!r}, which could separate labels or be part of one. "
            "Pass --format lists or --format pairs."
        )
    return False


def read_lists(sheet: Sheet, options: FormatOptions, need: Need) -> Reading:
    roles = find_roles(sheet.header or [], options)
    cols = next(i for i in (roles.cols, roles.col, min(1, sheet.width - 1)) if i is not None)
    free = [i for i in range(sheet.width) if i not in (roles.row, cols, roles.unknown)]
    row = roles.row
    if row is None and free[:1] == [0] and (len(free) == 1 or not all_numbers(sheet.samples[0])):
        row = free.pop(0)
    longest = max(len(filled(record.fields)) for record in sheet.head)
    if (row, cols) == (0, 1) and longest > 2 and len(sheet.header or "") <= 2:
        description = f"a row id, then its columns, on each line ({sheet.describe({})})"
        return Reading(_spread_lists(sheet), description)

    named = [i for i in free if not sheet.header or sheet.header[i]]  # pandas's index has no name.
    features = [i for i in named if need != "ones" and all_numbers(sheet.samples[i])]
    separator = as_mark(options.list_separator) or _find_separator(sheet.samples[cols])
    used = {"rows": row, f"lists split at {separator!r}": cols, "unknown": roles.unknown}
    roles = Roles(row=row, cols=cols, unknown=roles.unknown)
    return Reading(
        _field_lists(sheet, roles, separator, features),
        f"a list for each row ({sheet.describe(used, features)})",
        feature_names=[sheet.header[i] for i in features] if sheet.header and features else None,
    )


def _field_lists(
    sheet: Sheet, roles: Roles, separator: str, features: list[int]
) -> Iterator[pa.RecordBatch]:
    n_rows = 0
    lists = {"labels" if features else "cols": roles.cols, "unknown": roles.unknown}
    is_bracketed = roles.cols is not None and _is_bracketed(sheet.samples[roles.cols])
    for grid in sheet.grids():
        ids = positions(n_rows, len(grid)) if roles.row is None else sheet.ids(grid, roles.row)
        fields = {"row": ids}
        if features:
            numbers = to_numbers(grid.fields(features), sheet.locator(grid, features))
            fields["features"] = to_vectors(numbers.reshape(len(grid), -1))
        for name, index in lists.items():
            if index is not None:
                fields[name] = _split(grid.field(index), separator, is_bracketed)
        yield pa.record_batch(fields)
        n_rows += len(grid)


def _spread_lists(sheet: Sheet) -> Iterator[pa.RecordBatch]:
    for lines, fields in sheet.lists():
        has_text = np.diff(without_blanks(fields).offsets.to_numpy()) > 0
        lines, fields = lines[has_text], fields.filter(has_text)
        if sheet.delimiter == SPACES:
            fields = without_blanks(fields)
        ids = pc.list_element(fields, 0)
        if (blank := is_blank(ids)).any():
            raise InputError(f"Line {lines[blank.argmax()]} has no row id. Give it one.")
        yield pa.record_batch({"row": ids, "cols": without_blanks(pc.list_slice(fields, 1))})


def _split(cells: pa.Array, separator: str, is_bracketed: bool) -> pa.ListArray:
    if not is_bracketed:
        return without_blanks(split_cells(cells, separator))
    # Each item is put on a line of its own, since a quoted one may hold the separator.
    bare = r"[^\s'\"]+" if separator == SPACES else rf"[^{re.escape(separator)}'\"]+"
    item = rf"""\s*(?:'([^']*)'|"([^"]*)"|({bare}))\s*(?:{re.escape(separator)}|$)?"""
    inner = pc.replace_substring_regex(cells, r"^[\[{]|[\]}]$", "")
    return without_blanks(split_cells(pc.replace_substring_regex(inner, item, "\\1\\2\\3\n"), "\n"))


def _find_separator(cells: Sequence[str]) -> str:
    for mark in MARKS:
        if any(mark in cell for cell in cells):
            return mark
    spaced = next((cell for cell in cells if SPACES in cell), None)
    if spaced is None:
        return ","
    if _is_bracketed(cells) or _separates(SPACES, cells):
        return SPACES
    raise InputError(
        f"{spaced[:60]!r} could be one label or several. "
        "Pass --list-separator space if several, or --list-separator , if one."
    )


def _separates(mark: str, cells: Sequence[str]) -> bool:
    """Labels come back in other combinations, which the parts of a name seldom do."""
    parts = Counter(part.strip() for cell in set(cells) if cell for part in cell.split(mark))
    is_coded = all(any(map(str.isdigit, part)) for part in parts)
    return mark == "|" or is_coded or 2 * sum(count > 1 for count in parts.values()) >= len(parts)


def _is_bracketed(cells: Sequence[str]) -> bool:
    return any(cells) and all(BRACKETED.fullmatch(cell) for cell in cells if cell)
