"""Delimited text with one cell on each line: a row id, a column id and perhaps a value."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sparkbmf.errors import InputError
from sparkbmf.io.formats.header import Roles, find_roles
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import Need, Reading
from sparkbmf.io.formats.sheet import Grid, Sheet
from sparkbmf.io.formats.values import all_boolean, to_numbers, to_ones


def read_pairs(sheet: Sheet, options: FormatOptions, need: Need) -> Reading:
    if sheet.width < 2:
        raise InputError("Pairs need two fields on each line, and it has one. Pass --delimiter.")
    roles = find_roles(sheet.header or [], options)
    free = [index for index in range(sheet.width) if index not in (roles.row, roles.col)]
    free.sort(key=lambda index: index == roles.value)
    row = free.pop(0) if roles.row is None else roles.row
    col = free.pop(0) if roles.col is None else roles.col
    if roles.value in (row, col):
        missing = "row" if roles.value == row else "column"
        raise InputError(f"It has values, but no field for the {missing} ids. Add one.")
    value = _value_field(sheet, roles, free)
    if value is None and options.threshold is not None:
        raise InputError("It has no field of values for --threshold. Name one with --value-field.")

    def values(grid: Grid, index: int) -> pa.Array:
        locate = sheet.locator(grid, [index])
        numbers = to_numbers(grid.field(index), locate)
        if need == "auto" and options.threshold is None:  # A threshold may be chosen later.
            return pa.array(numbers, mask=np.isnan(numbers))
        return pa.array(to_ones(numbers, options.threshold, locate), mask=np.isnan(numbers))

    def batches() -> Iterator[pa.RecordBatch]:
        for grid in sheet.grids():
            ids = {"row": sheet.ids(grid, row), "col": sheet.ids(grid, col)}
            yield pa.record_batch(ids if value is None else ids | {"value": values(grid, value)})

    details = sheet.describe({"rows": row, "columns": col, "values": value})
    return Reading(batches(), f"pairs ({details})")


def _value_field(sheet: Sheet, roles: Roles, free: list[int]) -> int | None:
    if roles.value in free:
        return roles.value
    if sheet.header is None or not roles.name_a_layout:
        return free[0] if free else None
    # To ignore a field of 0 and 1 would turn its zeros into ones.
    flags = [
        i
        for i in free
        if sheet.header[i] and any(sheet.samples[i]) and all_boolean(sheet.samples[i])
    ]
    if len(flags) > 1:
        names = " and ".join(map(sheet.name, flags))
        raise InputError(f"The fields {names} could each hold the values. Pass --value-field.")
    return flags[0] if flags else None
