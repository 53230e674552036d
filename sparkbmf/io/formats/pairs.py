"""Delimited text with one cell on each line: a row id, a column id and perhaps a value."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from sparkbmf.errors import InputError
from sparkbmf.io.formats.header import Roles, may_be_key
from sparkbmf.io.formats.id_fields import (
    NAME_THE_FIELDS,
    all_differ,
    index_fields,
    key_fields,
    own_fields,
    pair_roles,
    repeats,
)
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import Need, Reading
from sparkbmf.io.formats.sheet import Grid, Sheet
from sparkbmf.io.formats.values import (
    all_boolean,
    holds_numbers,
    is_boolean,
    known,
    parse_number,
    to_numbers,
    to_ones,
)

# Names under which true can only mean a one. They match whole, since `not_granted` must not.
FLAG_NAME = re.compile(r"(?:(?:is|has)[ _]?)?(?:granted|allowed|present|access)", re.IGNORECASE)
ALL_ONES = "--value-field none if every line is a one"


def read_pairs(sheet: Sheet, options: FormatOptions, need: Need) -> Reading:
    roles = pair_roles(sheet, options)
    row, col, spare = _id_fields(sheet, roles, options)
    value = _value_field(sheet, roles, spare) if options.has_field("value") else None
    if value is None and options.threshold is not None:
        raise InputError(
            "It has no field of values for --threshold. Name one with --value-field or, if every "
            "field is a column, pass --format table."
        )
    # A field of only ones or only blanks changes nothing, unless a zero follows below the top.
    is_open = value is None and options.has_field("value")
    watched = [index for index in spare if is_open and all_boolean(sheet.samples[index])]

    def values(grid: Grid, index: int) -> pa.Array:
        locate = sheet.locator(grid, [index])
        numbers = to_numbers(grid.field(index), locate)
        if need == "auto" and options.threshold is None:  # A threshold may be chosen later.
            return pa.array(numbers, mask=np.isnan(numbers))
        return pa.array(to_ones(numbers, options.threshold, locate), mask=np.isnan(numbers))

    def batches() -> Iterator[pa.RecordBatch]:
        n_known = 0
        for grid in sheet.grids():
            for index in watched:
                if _is_flag(grid.field(index).unique().to_pylist()):
                    raise _whether_values(sheet, index)
            fields = {"row": sheet.ids(grid, row), "col": sheet.ids(grid, col)}
            if value is not None:
                fields["value"] = values(grid, value)
                n_known += len(grid) - fields["value"].null_count
            yield pa.record_batch(fields)
        if value is not None and not n_known:
            raise InputError(f"Field {sheet.name(value)} holds only unknowns. Pass {ALL_ONES}.")

    details = sheet.describe({"rows": row, "columns": col, "values": value})
    return Reading(batches(), f"pairs ({details})")


def _id_fields(sheet: Sheet, roles: Roles, options: FormatOptions) -> tuple[int, int, list[int]]:
    """The fields of the row ids and of the column ids, and the others."""
    if sheet.width < 2:
        raise InputError("Pairs need two fields on each line, and it has one. Pass --delimiter.")
    if not options.has_field("row"):
        raise InputError("Pairs need row ids. Name their field with --row-field.")
    free = [index for index in own_fields(sheet, options) if index not in (roles.row, roles.col)]
    free.sort(key=lambda index: index == roles.value)
    row = free.pop(0) if roles.row is None else roles.row
    col = free.pop(0) if roles.col is None else roles.col
    if roles.value in (row, col):
        missing = "row" if roles.value == row else "column"
        raise InputError(f"It has values, but no field for the {missing} ids. Add one.")
    numbering = index_fields(sheet) + key_fields(sheet, options)
    spare = [index for index in free if index not in numbering]
    if (
        spare
        and "row" not in options.chosen_names()
        and _may_number_lines(sheet, roles, row, col, spare)
    ):
        raise InputError(
            f"Field {sheet.name(row)} could hold the row ids, or only number the lines. "
            f"Whichever two fields hold the ids, {NAME_THE_FIELDS}."
        )
    return row, col, spare


def _may_number_lines(sheet: Sheet, roles: Roles, row: int, col: int, spare: list[int]) -> bool:
    others = [i for i in spare if i != roles.value and not all_boolean(sheet.samples[i])]
    if not sheet.header or not others:
        return False
    if row in index_fields(sheet):  # That of frames joined end to end repeats.
        return roles.col is None and "".join(sheet.samples[row]).isdigit()
    has_rival = any(i < col or not all_differ(sheet.samples[i]) for i in others)
    return may_be_key(sheet.header[row]) and has_rival and not repeats(sheet, row)


def _value_field(sheet: Sheet, roles: Roles, spare: list[int]) -> int | None:
    if roles.value in spare:
        return roles.value
    if sheet.header is None:
        return spare[0] if spare else None
    flags = [index for index in spare if _is_flag(sheet.samples[index])]
    fitting = [index for index in flags if FLAG_NAME.fullmatch(sheet.header[index])]
    if len(fitting) == 1:
        return fitting[0]
    if flags:  # To ignore `is_member` would be as wrong as to use `is_deleted`.
        raise _whether_values(sheet, flags[0])
    numeric = [i for i in spare if holds_numbers(sheet.samples[i])]
    numeric = [i for i in numeric if not all_boolean(sheet.samples[i])]
    if numeric and not roles.name_a_layout:
        others = f"If two other fields hold the ids, {NAME_THE_FIELDS}"
        raise _whether_values(sheet, numeric[0], f" {others}; if none do, pass --format table.")
    return None


def _is_flag(texts: Iterable[str]) -> bool:
    """Whether they are mostly true or false, and not all true."""
    distinct = set(texts)
    values = known(distinct)
    is_mostly_boolean = 2 * sum(map(is_boolean, values)) > len(values)
    return is_mostly_boolean and set(map(parse_number, distinct)) != {1}


def _whether_values(sheet: Sheet, index: int, advice: str = "") -> InputError:
    name = sheet.name(index)
    return InputError(
        f"Field {name} could hold the cells' values, or something else. "
        f"Pass --value-field {name} if it holds them, or {ALL_ONES}.{advice}"
    )
