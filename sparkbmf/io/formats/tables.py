"""Delimited text with a field for each column: 0 and 1, other numbers, or categories."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.blocks.features import to_vectors
from sparkbmf.errors import InputError
from sparkbmf.io.formats.id_fields import index_fields, table_id_field
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import Need, Reading, mask_to_lists, positions, to_lists
from sparkbmf.io.formats.sheet import Grid, Sheet
from sparkbmf.io.formats.values import (
    all_boolean,
    all_numbers,
    is_boolean,
    is_wordy,
    parse_number,
    to_numbers,
    to_ones,
)

CLASS_NAMES = ("class", "label", "target")
RESERVED_NAMES = ("", "class", "row", "col", "cols", "labels", "unknown", "features")
NOTE_NAMES = ("remark", "note", "comment", "description")
MISSING_CATEGORY = ("", "?")
MAX_CATEGORIES = 10_000  # Per field. Each missing value lists all of its field's columns.


def find_class_field(sheet: Sheet, id_field: int | None, need: Need) -> int | None:
    """The field of each row's class: one named so, or the only field of words among features."""
    names = enumerate(sheet.header or [])
    named = next((index for index, name in names if name.casefold() in CLASS_NAMES), None)
    if named is not None or need != "features":
        return None if need == "ones" else named
    wordy = [i for i, sample in enumerate(sheet.samples) if i != id_field and is_wordy(sample)]
    return wordy[0] if len(wordy) == 1 else None


def read_table(sheet: Sheet, options: FormatOptions, need: Need) -> Reading:
    id_field = table_id_field(sheet, options)
    fields = _required_fields(sheet, id_field)
    n_boolean = sum(all_boolean(sheet.samples[index]) for index in fields)
    is_boolean = 2 * n_boolean > len(fields) and _few_strays(sheet, fields)
    if need == "features" or (need == "auto" and not is_boolean and options.threshold is None):
        return _read_features(sheet, id_field, find_class_field(sheet, id_field, need))

    names = _column_names(sheet, fields)
    columns = positions(0, len(fields)) if names is None else pa.array(names)
    blank = _meaning_of_blank(sheet, fields, options)

    def batches() -> Iterator[pa.RecordBatch]:
        for grid, ids in _rows(sheet, id_field):
            locate = sheet.locator(grid, fields)
            values = to_numbers(grid.fields(fields), locate, blank).reshape(len(grid), -1)
            ones = mask_to_lists(to_ones(values, options.threshold, locate), columns)
            unknown = mask_to_lists(np.isnan(values), columns)
            yield pa.record_batch({"row": ids, "cols": ones, "unknown": unknown})

    details = sheet.describe({"rows": id_field}, fields)
    return Reading(batches(), f"a table of {len(fields):,} columns ({details})", columns)


def _few_strays(sheet: Sheet, fields: list[int]) -> bool:
    """Tells a 0/1 table with a typing error from a table of counts."""
    return len({t for index in fields for t in set(sheet.samples[index]) if not is_boolean(t)}) < 3


def _read_features(sheet: Sheet, id_field: int | None, class_field: int | None) -> Reading:
    fields = _required_fields(sheet, id_field, class_field)

    def batches() -> Iterator[pa.RecordBatch]:
        for grid, ids in _rows(sheet, id_field):
            values = to_numbers(grid.fields(fields), sheet.locator(grid, fields))
            batch = {"row": ids, "features": to_vectors(values.reshape(len(grid), -1))}
            if class_field is not None:
                batch[_class_name(sheet, class_field)] = grid.field(class_field)
            yield pa.record_batch(batch)

    details = sheet.describe({"rows": id_field, "classes": class_field}, fields)
    description = f"a table of {len(fields):,} features ({details})"
    return Reading(batches(), description, feature_names=_column_names(sheet, fields))


def _class_name(sheet: Sheet, index: int) -> str:
    """The field's own name, unless it has none or our layouts use it."""
    name = sheet.header[index] if sheet.header else ""
    return "class" if name.casefold() in RESERVED_NAMES else name


def read_categories(sheet: Sheet, options: FormatOptions, need: Need) -> Reading:
    """One-hot coding: a column `field=value` for each value. A missing one leaves them unknown."""
    id_field = table_id_field(sheet, options) if sheet.header else None
    fields = _required_fields(sheet, id_field)
    names = _column_names(sheet, fields) or [str(index + 1) for index in fields]
    categories = _find_categories(sheet, fields)
    columns = pa.array(
        [
            f"{name}={value}"
            for name, found in zip(names, categories, strict=True)
            for value in found
        ],
        pa.string(),
    )
    starts = np.cumsum([0, *map(len, categories)])
    columns_of_field = pa.ListArray.from_arrays(pa.array(starts, pa.int32()), columns)

    def batches() -> Iterator[pa.RecordBatch]:
        for grid, ids in _rows(sheet, id_field):
            found = zip(map(grid.field, fields), categories, strict=True)
            codes = np.column_stack(
                [pc.index_in(cells, known).fill_null(-1).to_numpy() for cells, known in found]
            )
            rows, which = np.nonzero(codes >= 0)
            ones = to_lists(rows, columns.take(starts[which] + codes[rows, which]), len(grid))
            rows, which = np.nonzero(codes < 0)
            hidden = columns_of_field.take(which).flatten()
            unknown = to_lists(rows.repeat(np.diff(starts)[which]), hidden, len(grid))
            yield pa.record_batch({"row": ids, "cols": ones, "unknown": unknown})

    details = sheet.describe({"rows": id_field}, fields)
    return Reading(batches(), f"categories, as {len(columns):,} columns ({details})", columns)


def _find_categories(sheet: Sheet, fields: list[int]) -> list[pa.Array]:
    found = dict.fromkeys(fields, pa.array([], pa.string()))
    for grid in sheet.grids():
        for index in fields:
            found[index] = pa.concat_arrays([found[index], grid.field(index)]).unique()
            if len(found[index]) > MAX_CATEGORIES:
                raise InputError(
                    f"Field {sheet.name(index)} has more than {MAX_CATEGORIES:,} values, too many "
                    "for one-hot coding. Remove it or, if it holds row ids, pass --row-field."
                )
    missing = pa.array(MISSING_CATEGORY)
    return [v.filter(pc.invert(pc.is_in(v, missing))).sort() for v in found.values()]


def data_fields(sheet: Sheet, *taken: int | None) -> list[int]:
    """The fields other than these, and other than an index or free text such as Remarks."""
    names = enumerate(name.casefold().removesuffix("s") for name in sheet.header or [])
    notes = [i for i, name in names if name in NOTE_NAMES and not all_numbers(sheet.samples[i])]
    left_out = {*taken, *notes, *index_fields(sheet)}
    return [index for index in range(sheet.width) if index not in left_out]


def _required_fields(sheet: Sheet, *taken: int | None) -> list[int]:
    if fields := data_fields(sheet, *taken):
        return fields
    raise InputError("It has no field of values. If its lines were not split, pass --delimiter.")


def _rows(sheet: Sheet, id_field: int | None) -> Iterator[tuple[Grid, pa.Array]]:
    """Each grid with its row ids. Two lines for one row would contradict each other."""
    n_rows, seen = 0, []
    for grid in sheet.grids():
        if id_field is None:
            yield grid, positions(n_rows, len(grid))
        else:
            seen.append(pa.concat_arrays([sheet.ids(grid, id_field)]))  # A copy frees the grid.
            yield grid, seen[-1]
        n_rows += len(grid)
    counts = pa.chunked_array(seen, pa.string()).value_counts()
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        raise InputError(f"The row id {repeated[0].as_py()!r} is on several lines. Keep one.")


def _column_names(sheet: Sheet, fields: list[int]) -> list[str] | None:
    if sheet.header is None:
        return None
    names = [sheet.header[index] for index in fields]
    if "" in names:
        raise InputError(f"Field {fields[names.index('')] + 1} has no name in the header. Add one.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"The header names {count} fields {name!r}. Give each its own name.")
    return names


def _meaning_of_blank(sheet: Sheet, fields: list[int], options: FormatOptions) -> float:
    texts = {text for index in fields for text in sheet.samples[index]}
    if options.blank == "auto" and "" in texts and 0 not in map(parse_number, texts):
        raise InputError(
            "It has blank cells and no zeros, so a blank could be a zero or an unknown. "
            "Pass --blank zero or --blank unknown."
        )
    return 0.0 if options.blank == "zero" else math.nan
