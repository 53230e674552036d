"""Which fields of a delimited file hold ids, going by both their names and their values."""

from itertools import islice, pairwise
from typing import NoReturn

import pyarrow as pa

from sparkbmf.errors import InputError
from sparkbmf.io.formats.header import Roles, ends_in_id, find_roles, is_plain_name
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.sheet import Sample, Sheet
from sparkbmf.io.formats.values import all_boolean, are_measures, has_fractions, is_wordy

INDEX_NAMES = ("", "unnamed: 0")  # What pandas and R write above a frame's index.
KEY_NAMES = ("id", "index")  # A table's own key, which may only number its lines.
CHUNKS_SEARCHED = 8
NAME_THE_FIELDS = "name them with --row-field and --col-field"


def index_fields(sheet: Sheet) -> list[int]:
    """The index of a saved frame, which has two if it was loaded and saved again."""
    names = [name.casefold() for name in sheet.header or []][:2]
    return [i for i, name in enumerate(names) if name in INDEX_NAMES and names[0] in INDEX_NAMES]


def own_fields(sheet: Sheet, options: FormatOptions) -> list[int]:
    """All fields but an index that numbers the lines, where two are left to hold ids."""
    numbering = [i for i in index_fields(sheet) if _numbers_lines(sheet.samples[i])]
    others = [i for i in range(sheet.width) if i not in numbering]
    value = find_roles(sheet.header or [], options).value
    return others if len(set(others) - {value}) >= 2 else list(range(sheet.width))


def key_fields(sheet: Sheet, options: FormatOptions) -> list[int]:
    """The fields that may be no more than a key for each line, as in `id,user,item`."""
    return [
        index
        for index, name in enumerate(map(str.casefold, sheet.header or []))
        if name in KEY_NAMES + INDEX_NAMES
        and name not in map(str.casefold, options.chosen_names().values())
        and all_differ(sheet.samples[index])
    ]


def pair_roles(sheet: Sheet, options: FormatOptions) -> Roles:
    """The header's roles. A key gives way to two other fields that name the cells."""
    roles = find_roles(sheet.header or [], options, skip=key_fields(sheet, options))
    if roles.row is not None and roles.col is not None and are_cells(sheet, roles.row, roles.col):
        return roles
    return find_roles(sheet.header or [], options)


def are_cells(sheet: Sheet, row: int, col: int) -> bool:
    """Cells seldom repeat, unlike the pairs of values in two fields of categories."""
    return 2 * len(set(zip(sheet.samples[row], sheet.samples[col], strict=True))) > len(sheet.head)


def table_id_field(sheet: Sheet, options: FormatOptions, ask: bool = True) -> int | None:
    """The field of row ids: one named so, or an outer one whose values cannot be data."""
    if not options.has_field("row"):
        return None
    if (named := _named_id_field(sheet, options, may_repeat=False, ask=ask)) is not None:
        return named
    if index_fields(sheet):
        return 0
    for index in (0, sheet.width - 1):
        sample, others = sheet.samples[index], sheet.samples[:index] + sheet.samples[index + 1 :]
        is_whole = not (all_boolean(sample) or has_fractions(sample))
        if all_differ(sample) and (
            is_wordy(sample) or (is_whole and all(map(all_boolean, others)))
        ):
            return index
    return None


def list_id_field(sheet: Sheet, options: FormatOptions, lists: list[int | None]) -> int | None:
    """The field of row ids beside these fields of lists. A row may have several lines."""
    if not options.has_field("row"):
        return None
    own = own_fields(sheet, options)
    first, free = own[0], [index for index in own if index not in lists]
    if free == [first] and not are_measures(sheet.samples[first]):
        return first
    named = _named_id_field(sheet, options, may_repeat=True, ask=True)
    if named is not None and named not in lists:
        return named
    if first in free and is_wordy(sheet.samples[first]):
        return first if all_differ(sheet.samples[first]) else ask_whether_ids(sheet, first)
    return 0 if index_fields(sheet) and all_differ(sheet.samples[0]) and 0 not in lists else None


def _named_id_field(
    sheet: Sheet, options: FormatOptions, may_repeat: bool, ask: bool
) -> int | None:
    """A customary name is not enough: `body_mass_index` has one, and is a feature."""
    header = sheet.header or []
    names = [name.casefold() for name in header]
    for name in (options.row_field.casefold(), "id"):
        if name in names:
            return names.index(name)
    if (index := find_roles(header, options, skip=index_fields(sheet)).row) is None:
        return None
    sample, is_unique = sheet.samples[index], all_differ(sheet.samples[index])
    if not (is_unique or may_repeat):
        return None
    if ends_in_id(header[index]):
        return index
    if are_measures(sample) or all_boolean(sample):
        return None
    if is_plain_name(header[index]) or _counts_up(sample) or (is_unique and is_wordy(sample)):
        return index
    if not is_unique and index > 0:
        return None
    return ask_whether_ids(sheet, index) if ask else index


def ask_whether_ids(sheet: Sheet, index: int) -> NoReturn:
    raise InputError(
        f"Field {sheet.name(index)} could hold the row ids, or data. Name the field of ids with "
        "--row-field, or pass --row-field none if each line is a row of its own."
    )


def repeats(sheet: Sheet, index: int) -> bool:
    """Whether an id is on two lines. A large shuffled file may show that only below its top."""
    if not all_differ(sheet.samples[index]):
        return True
    grids = islice(sheet.grids(), CHUNKS_SEARCHED)
    ids = pa.chunked_array([grid.field(index) for grid in grids], pa.string())
    return len(ids.unique()) < len(ids)


def all_differ(sample: Sample) -> bool:
    return len(set(sample)) == len(sample)


def _numbers_lines(sample: Sample) -> bool:
    return all_differ(sample) and all(map(str.isdecimal, sample))


def _counts_up(sample: Sample) -> bool:
    return _numbers_lines(sample) and all(b - a == 1 for a, b in pairwise(map(float, sample)))
