"""Which layout a delimited file has: pairs, lists, transactions, a table or categories."""

from collections import Counter
from typing import NoReturn

from sparkbmf.errors import InputError
from sparkbmf.io.formats.brackets import refuse_cut_lists
from sparkbmf.io.formats.files import File
from sparkbmf.io.formats.header import Roles, could_name_ids, find_roles, with_header, without_title
from sparkbmf.io.formats.id_fields import (
    NAME_THE_FIELDS,
    are_cells,
    key_fields,
    own_fields,
    pair_roles,
    table_id_field,
)
from sparkbmf.io.formats.lists import read_list_column, read_lists, read_transactions
from sparkbmf.io.formats.options import FormatOptions, as_mark
from sparkbmf.io.formats.pairs import read_pairs
from sparkbmf.io.formats.reading import Need, Reading
from sparkbmf.io.formats.sheet import Sample, Sheet, filled
from sparkbmf.io.formats.splitting import holds_lists
from sparkbmf.io.formats.tables import data_fields, find_class_field, read_categories, read_table
from sparkbmf.io.formats.values import (
    all_boolean,
    all_numbers,
    are_measures,
    has_fractions,
    holds_numbers,
    is_number,
    is_wordy,
)

TRANSACTION_SUFFIXES = (".dat", ".basket")
WIDEST_PAIRS = 12  # In a wider file, a field called "label" or "item" is one feature of many.
READERS = {
    "pairs": read_pairs,
    "lists": read_lists,
    "table": read_table,
    "categories": read_categories,
}


def read_delimited(file: File, options: FormatOptions, need: Need) -> Reading:
    whole = Sheet.open(file, as_mark(options.delimiter))
    layout = options.format
    if layout in ("auto", "lists") and _is_list_column(whole, options):
        return read_list_column(whole, options)
    sheet = without_title(whole, options)
    refuse_cut_lists(sheet)
    if layout == "auto" and need != "features" and _is_transactions(sheet, options):
        layout = "transactions"
    if layout == "transactions":
        return read_transactions(whole, options)
    sheet = with_header(sheet, options)
    if layout == "auto":
        return READERS[_find_layout(sheet, options, need)](sheet, options, need)
    return READERS[layout](sheet, options, need)


def _is_list_column(sheet: Sheet, options: FormatOptions) -> bool:
    """Whether the file is one field, called `labels` or the like, and has no row ids."""
    first, *others = sheet.head[0].fields
    is_named = not others and first.casefold() in map(str.casefold, options.field_names()["cols"])
    return is_named and (
        sheet.width == 1 or sheet.delimiter == "|" or sheet.from_record(1).is_ragged
    )


def _is_transactions(sheet: Sheet, options: FormatOptions) -> bool:
    records = [filled(record.fields) for record in sheet.head]
    if find_roles(records[0], options).name_a_layout:
        return False
    values = [field for fields in records[1:] for field in fields[1:]]
    if values and all_boolean(values) and not sheet.from_record(1).is_ragged:
        return False
    widths = Counter(len(record.fields) for record in sheet.head)
    if sheet.file.suffix in TRANSACTION_SUFFIXES:
        if widths.keys() <= {1, 2} and len(widths) == 1:
            _ask("Its lines are all equally short", "pairs", "transactions")
        return len(widths) > 1 or not has_fractions(records[-1])
    if not sheet.is_ragged:
        return _is_padded_baskets(records)
    if len({fields[0] for fields in records}) == len(records):
        _ask("Its lines vary in length, and each may start with a row id", "lists", "transactions")
    if len(widths) < 3 and len(records) < 10:
        _ask("Its lines vary in length", "pairs", "transactions")
    return True


def _is_padded_baskets(records: list[list[str]]) -> bool:
    """A spreadsheet pads short baskets with empty cells."""
    lengths, firsts = Counter(map(len, records)), {fields[0] for fields in records}
    is_ragged = len(lengths) > 2 and max(lengths.values()) < 0.7 * len(records)
    has_gaps = any("" in fields for fields in records)
    return is_ragged and not has_gaps and len(firsts) < len(records)


def _find_layout(sheet: Sheet, options: FormatOptions, need: Need) -> str:
    roles = pair_roles(sheet, options)
    id_field = table_id_field(sheet, options, ask=False)  # Only a reader needs to be sure.
    fields = data_fields(sheet, id_field, find_class_field(sheet, id_field, need))
    values = {index: sheet.samples[index] for index in fields}
    is_boolean = all(map(all_boolean, values.values()))

    if roles.cols is not None and not (is_boolean and sheet.width > 2):
        return "lists"
    if need == "features" and all(map(holds_numbers, values.values())):
        return "table"
    if roles.row is not None and roles.col is not None and sheet.header:
        if sheet.header[roles.col].casefold() in map(str.casefold, options.field_names()["col"]):
            return "pairs"
        is_table = (is_boolean and sheet.width > 2) or are_measures(sheet.samples[roles.row])
        if sheet.width <= WIDEST_PAIRS and not is_table:
            is_lists = roles.value is None and holds_lists(sheet, roles.row, roles.col, options)
            return "lists" if is_lists else "pairs"
    if sheet.width == 1:
        raise InputError(
            "It has one field on each line. Pass --delimiter to split the lines, or --format "
            "transactions if each is a row with a single column."
        )
    if sheet.width == 2:
        return _layout_of_two(sheet, 0, 1, options)
    if is_boolean:
        could_be_pairs = id_field == 0 and sheet.width == 3 and sheet.header is None
        if could_be_pairs and "".join(sheet.samples[1]).isdigit():
            _ask("It has an id and two fields of 0 and 1", "table", "pairs")
        return "table"
    first, second, *others = own_fields(sheet, options)
    if not others and not has_fractions(sheet.samples[first] + sheet.samples[second]):
        return _layout_of_two(sheet, first, second, options)
    return _layout_of_many(sheet, values, roles, options)


def _layout_of_two(sheet: Sheet, row: int, col: int, options: FormatOptions) -> str:
    texts = sheet.samples[row] + sheet.samples[col]
    if not all_boolean(texts):
        return "lists" if holds_lists(sheet, row, col, options) else "pairs"
    if all(map(str.isdigit, texts)):
        _ask("It has two fields of 0 and 1, which could be ids or values", "pairs", "table")
    return "table"


def _layout_of_many(
    sheet: Sheet, values: dict[int, Sample], roles: Roles, options: FormatOptions
) -> str:
    """Three or more fields that are not all Boolean, and that no header explains."""
    first, second, *others = own_fields(sheet, options)
    names = sheet.header or [""] * sheet.width
    starts_with_ids = not has_fractions(sheet.samples[first] + sheet.samples[second])
    ends_with_values = (
        len(others) == 1 and all_numbers(sheet.samples[-1]) and not could_name_ids(names[-1])
    )
    is_triple = starts_with_ids and ends_with_values and roles.col in (None, second)
    if is_triple and are_cells(sheet, first, second):
        return "pairs"
    n_boolean = sum(map(all_boolean, values.values()))
    if 2 * n_boolean > len(values) and not any(map(is_wordy, values.values())):
        return "table"  # Its reader will point to the stray value.
    cells = ((at, index, values[index][at]) for at in range(len(sheet.head)) for index in values)
    word = next((cell for cell in cells if not is_number(cell[2])), None)
    if starts_with_ids and _suggests_pairs(sheet, options):
        raise InputError(
            f"Its header does not say which two fields hold the ids: {NAME_THE_FIELDS}. "
            f"If it is a table instead, pass --format {'categories' if word else 'table'}."
        )
    if word:
        at, index, text = word
        raise InputError(
            f"Line {sheet.head[at].line}, field {sheet.name(index)} holds {text[:60]!r}, so this "
            "is not a table of 0 and 1. To make a column of each value of each field (one-hot "
            f"coding), pass --format categories. If two fields hold the ids, {NAME_THE_FIELDS}."
        )
    if sheet.header and roles.col is not None and starts_with_ids:
        raise InputError(
            "Its numbers could be ids or values. Pass --format table. "
            f"If two fields hold the ids, {NAME_THE_FIELDS}."
        )
    if sheet.header is None and starts_with_ids:
        _ask("It holds numbers other than 0 and 1", "table", "pairs", "transactions")
    return "table"


def _suggests_pairs(sheet: Sheet, options: FormatOptions) -> bool:
    """Whether, apart from a key, the header has just two fields, or two that are named as ids."""
    keys = key_fields(sheet, options)
    names = [name for index, name in enumerate(sheet.header or []) if index not in keys]
    return len(names) == 2 or (len(names) <= WIDEST_PAIRS and sum(map(could_name_ids, names)) > 1)


def _ask(doubt: str, *formats: str) -> NoReturn:
    choices = " or ".join(f"--format {name}" for name in formats)
    raise InputError(f"{doubt}. To say how to read it, pass {choices}.")
