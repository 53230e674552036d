"""Which layout a delimited file has: pairs, lists, transactions, a table or categories."""

from collections import Counter
from typing import NoReturn

from sparkbmf.errors import InputError
from sparkbmf.io.formats.files import File
from sparkbmf.io.formats.header import Roles, find_roles, with_header, without_title
from sparkbmf.io.formats.lists import (
    looks_like_lists,
    read_list_column,
    read_lists,
    read_transactions,
)
from sparkbmf.io.formats.options import FormatOptions, as_mark
from sparkbmf.io.formats.pairs import read_pairs
from sparkbmf.io.formats.reading import Need, Reading
from sparkbmf.io.formats.sheet import Sample, Sheet, filled
from sparkbmf.io.formats.tables import (
    data_fields,
    find_class_field,
    find_id_field,
    read_categories,
    read_table,
)
from sparkbmf.io.formats.values import all_boolean, all_numbers, has_fractions, is_number, is_wordy

TRANSACTION_SUFFIXES = (".dat", ".basket")
WIDEST_PAIRS = 12  # In a wider file, a field called "label" or "item" is one feature of many.
NAME_THE_FIELDS = "If two fields hold the ids, name them with --row-field and --col-field."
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
    roles = find_roles(sheet.header or [], options)
    id_field = find_id_field(sheet, options)
    fields = data_fields(sheet, id_field, find_class_field(sheet, id_field, need))
    values = {index: sheet.samples[index] for index in fields}
    is_boolean = all(map(all_boolean, values.values()))

    if roles.cols is not None and not (is_boolean and sheet.width > 2):
        return "lists"
    if need == "features" and all(map(all_numbers, values.values())):
        return "table"
    if roles.row is not None and roles.col is not None and sheet.header:
        is_exact = sheet.header[roles.col].casefold() in options.field_names()["col"]
        if is_exact or (sheet.width <= WIDEST_PAIRS and not (is_boolean and sheet.width > 2)):
            return "lists" if not is_exact and looks_like_lists(sheet, options) else "pairs"
    if sheet.width == 1:
        raise InputError(
            "It has one field on each line. Pass --delimiter to split the lines, or --format "
            "transactions if each is a row with a single column."
        )
    if sheet.width == 2:
        return _layout_of_two(sheet, options)
    if is_boolean:
        could_be_pairs = id_field == 0 and sheet.width == 3 and sheet.header is None
        if could_be_pairs and "".join(sheet.samples[1]).isdigit():
            _ask("It has an id and two fields of 0 and 1", "table", "pairs")
        return "table"
    return _layout_of_many(sheet, values, roles)


def _layout_of_two(sheet: Sheet, options: FormatOptions) -> str:
    if not all(map(all_boolean, sheet.samples)):
        return "lists" if looks_like_lists(sheet, options) else "pairs"
    if all(text.isdigit() for sample in sheet.samples for text in sample):
        _ask("It has two fields of 0 and 1, which could be ids or values", "pairs", "table")
    return "table"


def _layout_of_many(sheet: Sheet, values: dict[int, Sample], roles: Roles) -> str:
    """Three or more fields that are not all Boolean, and that no header explains."""
    first, second, third, *others = sheet.samples
    starts_with_ids = not has_fractions(first + second)
    is_triple = not others and all_numbers(third) and roles.col in (None, 1)
    are_cells = 2 * len(set(zip(first, second, strict=True))) > len(first)  # Those seldom repeat.
    if starts_with_ids and is_triple and are_cells:
        return "pairs"
    n_boolean = sum(map(all_boolean, values.values()))
    if 2 * n_boolean > len(values) and not any(map(is_wordy, values.values())):
        return "table"  # Its reader will point to the stray value.
    cells = ((at, index, values[index][at]) for at in range(len(first)) for index in values)
    if word := next((cell for cell in cells if not is_number(cell[2])), None):
        at, index, text = word
        raise InputError(
            f"Line {sheet.head[at].line}, field {sheet.name(index)} holds {text[:60]!r}, so this "
            "is not a table of 0 and 1. To make a column of each value of each field (one-hot "
            f"coding), pass --format categories. {NAME_THE_FIELDS}"
        )
    if sheet.header and roles.col is not None and starts_with_ids:
        raise InputError(
            f"Its numbers could be ids or values. Pass --format table. {NAME_THE_FIELDS}"
        )
    if sheet.header is None and starts_with_ids:
        _ask("It holds numbers other than 0 and 1", "table", "pairs", "transactions")
    return "table"


def _ask(doubt: str, *formats: str) -> NoReturn:
    choices = " or ".join(f"--format {name}" for name in formats)
    raise InputError(f"{doubt}. To say how to read it, pass {choices}.")
