"""Delimited text with a list on each line: within one field, or as the fields themselves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.blocks.features import to_vectors
from sparkbmf.errors import InputError
from sparkbmf.io.formats.header import SAY_WHETHER_HEADER, Roles, find_roles
from sparkbmf.io.formats.id_fields import all_differ, ask_whether_ids, list_id_field, own_fields
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import Need, Reading, positions, to_lists
from sparkbmf.io.formats.sheet import SPACES, Sheet, filled, is_blank, without_blanks
from sparkbmf.io.formats.splitting import Splitter
from sparkbmf.io.formats.tables import data_fields
from sparkbmf.io.formats.values import Locate, all_numbers, holds_numbers, to_numbers


def read_transactions(sheet: Sheet, options: FormatOptions) -> Reading:
    first, *others = sheet.head
    items = {item for record in others for item in record.fields}
    is_apart = not (all_numbers(first.fields) or items & set(filled(first.fields)))
    if options.header == "auto" and is_apart and len(others) >= 10 and len(items) < len(others):
        raise InputError(f"The fields on {first} could be names or data. {SAY_WHETHER_HEADER}")
    if options.header == "yes":
        sheet = sheet.from_record(1, first.fields)
    description = f"transactions ({sheet.describe({})}; a blank line is an empty row)"
    return Reading(_row_per_line(sheet), description)


def read_list_column(sheet: Sheet, options: FormatOptions) -> Reading:
    """Below its name, the only field fills each line, however the line was split."""
    body = replace(sheet.from_record(1), start=sheet.head[0].line + 1)
    cells = [sheet.delimiter.join(record.fields) for record in body.head]
    splitter = Splitter(cells, options)
    return Reading(_row_per_line(body, splitter), f"{splitter}, one on each line")


def _row_per_line(sheet: Sheet, splitter: Splitter | None = None) -> Iterator[pa.RecordBatch]:
    n_rows = n_blank = 0  # Blank lines are held back, since those at the end are not rows.
    for lines, fields in sheet.lists():
        items = without_blanks(fields)
        count = n_blank + items.value_parent_indices()[-1].as_py() + 1 if len(items.values) else 0
        if splitter:
            items = splitter.split(pc.binary_join(fields, sheet.delimiter), _line_locator(lines))
        rows = items.value_parent_indices().to_numpy() + n_blank
        lists = to_lists(rows, items.values, count)
        yield pa.record_batch({"row": positions(n_rows, count), "cols": lists})
        n_rows, n_blank = n_rows + count, n_blank + len(items) - count


def _line_locator(lines: np.ndarray) -> Locate:
    return lambda cell: f"Line {lines[cell]}"


def read_lists(sheet: Sheet, options: FormatOptions, need: Need) -> Reading:
    roles = find_roles(sheet.header or [], options)
    second = own_fields(sheet, options)[:2][-1]
    cols = next(i for i in (roles.cols, roles.col, second) if i is not None)
    row = list_id_field(sheet, options, [cols, roles.unknown])
    longest = max(len(filled(record.fields)) for record in sheet.head)
    if (row, cols) == (0, 1) and longest > 2 and len(sheet.header or "") <= 2:
        description = f"a row id, then its columns, on each line ({sheet.describe({})})"
        return Reading(_spread_lists(sheet), description)

    free = data_fields(sheet, row, cols, roles.unknown) if need != "ones" else []
    named = [i for i in free if not sheet.header or sheet.header[i]]
    features = [i for i in named if holds_numbers(sheet.samples[i])]
    if need == "features" and row is not None and "row" not in options.chosen_names():
        _check_example_ids(sheet, row, features, is_named=row == roles.row)
    unknown = () if roles.unknown is None else sheet.samples[roles.unknown]
    rows_repeat = row is not None and not all_differ(sheet.samples[row])
    splitter = Splitter(sheet.samples[cols] + unknown, options, rows_repeat)
    used = {"rows": row, str(splitter): cols, "unknown": roles.unknown}
    roles = Roles(row=row, cols=cols, unknown=roles.unknown)
    return Reading(
        _field_lists(sheet, roles, splitter, features),
        f"a list for each row ({sheet.describe(used, features)})",
        feature_names=[sheet.header[i] for i in features] if sheet.header and features else None,
    )


def _check_example_ids(sheet: Sheet, row: int, features: list[int], is_named: bool) -> None:
    if not features and not is_named and all_numbers(sheet.samples[row]):
        ask_whether_ids(sheet, row)  # It may be the only feature.
    if features and not all_differ(sheet.samples[row]):
        raise InputError(
            f"Field {sheet.name(row)} repeats, but each row with features needs an id of its own. "
            "Correct it, name another field with --row-field, or pass --row-field none."
        )


def _field_lists(
    sheet: Sheet, roles: Roles, splitter: Splitter, features: list[int]
) -> Iterator[pa.RecordBatch]:
    n_rows = 0
    lists = {"labels" if features else "cols": roles.cols, "unknown": roles.unknown}
    for grid in sheet.grids():
        ids = positions(n_rows, len(grid)) if roles.row is None else sheet.ids(grid, roles.row)
        fields = {"row": ids}
        if features:
            numbers = to_numbers(grid.fields(features), sheet.locator(grid, features))
            fields["features"] = to_vectors(numbers.reshape(len(grid), -1))
        for name, index in lists.items():
            if index is not None:
                fields[name] = splitter.split(grid.field(index), sheet.locator(grid, [index]))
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
