"""Which layout a delimited file has: pairs, lists, transactions, a table or categories."""

from collections import Counter
from typing import NoReturn

from sparkbmf.errors import InputError
from sparkbmf.io.formats.files import File
from sparkbmf.io.formats.header import find_roles, with_header, without_title
from sparkbmf.io.formats.lists import looks_like_lists, read_lists, read_transactions
from sparkbmf.io.formats.options import FormatOptions, as_mark
from sparkbmf.io.formats.pairs import read_pairs
from sparkbmf.io.formats.reading import Need, Reading
from sparkbmf.io.formats.sheet import SPACES, Sheet, filled
from sparkbmf.io.formats.tables import find_class_field, find_id_field, read_categories, read_table
from sparkbmf.io.formats.values import all_boolean, all_numbers, is_wordy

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
    sheet = without_title(whole, options)
    layout = options.format
    if layout == "transactions" or (layout == "auto" and _is_transactions(sheet, options)):
        return read_transactions(sheet.from_record(1) if options.header == "yes" else whole)
    sheet = with_header(sheet, options)
    return READERS[_find_layout(sheet, options, need) if layout == "auto" else layout](
        sheet, options, need
    )


def _is_transactions(sheet: Sheet, options: FormatOptions) -> bool:
    records = [filled(record.fields) for record in sheet.head]
    if find_roles(records[0], options).name_a_layout:
        return False
    is_boolean = all_boolean(field for fields in records[1:] for field in fields[1:])
    if is_boolean and sheet.width > 1 and not sheet.is_ragged:
        return False
    widths = Counter(len(record.fields) for record in sheet.head)
    if sheet.file.suffix in TRANSACTION_SUFFIXES:
        if widths.keys() <= {1, 2} and len(widths) == 1:
            _ask("Its lines are all equally short", "pairs", "transactions")
        return True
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
    no_data = (id_field, find_class_field(sheet, id_field, need))
    values = [sample for index, sample in enumerate(sheet.samples) if index not in no_data]
    is_boolean, is_numeric = all(map(all_boolean, values)), all(map(all_numbers, values))

    if roles.cols is not None and not (is_boolean and sheet.width > 2):
        return "lists"
    if need == "features" and is_numeric:
        return "table"
    if roles.row is not None and roles.col is not None and sheet.header:
        is_exact = sheet.header[roles.col].casefold() in options.field_names()["col"]
        if is_exact or (sheet.width <= WIDEST_PAIRS and not (is_boolean and sheet.width > 2)):
            return "lists" if not is_exact and looks_like_lists(sheet, options) else "pairs"
    if sheet.width == 1:
        _ask("It has one field on each line; if it has more, pass --delimiter", "transactions")
    if sheet.width == 2:
        return _layout_of_two(sheet, options)
    if is_boolean:
        could_be_pairs = id_field == 0 and sheet.width == 3 and sheet.header is None
        if could_be_pairs and "".join(sheet.samples[1]).isdigit():
            _ask("It has an id and two fields of 0 and 1", "table", "pairs")
        return "table"
    return _layout_of_many(sheet, values, is_numeric)


def _layout_of_two(sheet: Sheet, options: FormatOptions) -> str:
    if not all(map(all_boolean, sheet.samples)):
        return "lists" if looks_like_lists(sheet, options) else "pairs"
    if all(text.isdigit() for sample in sheet.samples for text in sample):
        _ask("It has two fields of 0 and 1, which could be ids or values", "pairs", "table")
    return "table"


def _layout_of_many(sheet: Sheet, values: list[tuple[str, ...]], is_numeric: bool) -> str:
    """Three or more fields that are not all Boolean, and that no header explains."""
    if _is_mostly_boolean(values) and sheet.width > 3 and not any(map(is_wordy, values)):
        return "table"  # Its reader will point to the stray value.
    has_fractions = [any("." in text or "," in text for text in sample) for sample in sheet.samples]
    if sheet.width == 3 and all_numbers(sheet.samples[2]) and not any(has_fractions[:2]):
        return "pairs"
    if is_numeric and (any(has_fractions[:2]) or sheet.header):
        return "table"
    if is_numeric:
        _ask("It holds numbers other than 0 and 1", "table", "pairs", "transactions")
    index, text = next(
        (index, text)
        for index, sample in enumerate(sheet.samples)
        for text in sample
        if not all_numbers([text]) and sample in values
    )
    spaced = " If that is only part of a value, pass --delimiter." * (sheet.delimiter == SPACES)
    raise InputError(
        f"It is not a table of 0 and 1: field {sheet.name(index)} holds {text[:60]!r}.{spaced} "
        "To make a column of each value of each field (one-hot coding), pass --format categories. "
        "If two of the fields hold row and column ids, name them with --row-field and --col-field."
    )


def _is_mostly_boolean(values: list[tuple[str, ...]]) -> bool:
    return 2 * sum(map(all_boolean, values)) > len(values)


def _ask(doubt: str, *formats: str) -> NoReturn:
    choices = " or ".join(f"--format {name}" for name in formats)
    raise InputError(f"{doubt}. To say how to read it, pass {choices}.")
