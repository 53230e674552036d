"""Where the data of a delimited file starts, and what its header calls the fields."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import takewhile

from sparkbmf.errors import InputError
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.sheet import Record, Sample, Sheet, filled
from sparkbmf.io.formats.values import all_boolean, all_numbers, is_boolean, is_number, is_wordy

MAX_TITLE_LINES = 10
SAY_WHETHER_HEADER = "Pass --header yes or --header no."

# What people call the fields. A plural of a column word names a list of columns.
ROW_WORDS = {
    "row", "user", "username", "customer", "member", "employee", "person", "patient", "account",
    "basket", "order", "invoice", "transaction", "session", "document", "doc", "example", "sample",
    "gene", "source", "from", "id", "name", "index",
}  # fmt: skip
COL_WORDS = {
    "col", "column", "item", "product", "sku", "label", "tag", "term", "word", "keyword", "topic",
    "genre", "movie", "permission", "entitlement", "role", "group", "skill", "target", "to",
}  # fmt: skip
VALUE_WORDS = {"value", "weight", "count", "rating", "score"}
ID_ENDINGS = ("id", "ids", "name", "no", "code")


@dataclass(frozen=True)
class Roles:
    """The position of each field that the header names."""

    row: int | None = None
    col: int | None = None
    cols: int | None = None
    value: int | None = None
    unknown: int | None = None

    @property
    def name_a_layout(self) -> bool:
        return self.cols is not None or (self.row is not None and self.col is not None)


def find_roles(names: list[str], options: FormatOptions, skip: Collection[int] = ()) -> Roles:
    """Match names in any letter case: first those of the options, then the customary ones."""
    folded = [name.casefold() for name in names]
    taken: dict[str, int] = {}
    for role, wanted in options.field_names().items():
        if matches := [folded.index(n.casefold()) for n in wanted if n.casefold() in folded]:
            taken[role] = matches[0]
    kept = {i: name for i, name in enumerate(names) if i not in skip}
    words = {i: _key_word(name) for i, name in kept.items() if not _is_caption(name, kept.values())}
    first = next((i for i in list(kept)[:1] if ends_in_id(names[i])), None)
    plurals = {word + "s" for word in COL_WORDS}
    customs = {"row": ROW_WORDS, "col": COL_WORDS, "cols": plurals, "value": VALUE_WORDS}
    for role, custom in customs.items():
        free = [i for i, word in words.items() if word in custom and i not in taken.values()]
        has_columns = role in ("col", "cols") and taken.keys() & {"col", "cols"}
        if role not in taken and len(free) == 1 and not has_columns:
            taken[role] = free[0]
        if role == "row" and not free and first is not None and first not in taken.values():
            taken.setdefault(role, first)
    return Roles(**taken)


def ends_in_id(name: str) -> bool:
    return _words(name)[-1:] == ["id"]


def is_plain_name(name: str) -> bool:
    """Whether it is one word, or ends as the name of an id does: `User`, `Order No`."""
    words = _words(name)
    return len(words) == 1 or words[-1] in ID_ENDINGS


def could_name_ids(name: str) -> bool:
    return ends_in_id(name) or _key_word(name) in ROW_WORDS | COL_WORDS


def may_be_key(name: str) -> bool:
    """Whether it names an id without saying that rows are meant: `id`, `grant_id`."""
    word = _key_word(name)
    return word in ("id", "index") or (ends_in_id(name) and word not in ROW_WORDS)


def _is_caption(name: str, names: Collection[str]) -> bool:
    """Whether it only spells out another field, as `item_name` does `item_id`."""
    *stem, last = _words(name) or [""]
    ids = [[*stem, "id"], [*stem, "no"], [*stem, "code"], *([stem] if stem else [])]
    return last == "name" and any(_words(other) in ids for other in names)


def _words(name: str) -> list[str]:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().replace("_", " ").split()


def _key_word(name: str) -> str:
    """The last word that says something: `user` in user_id, UserID and User Name."""
    words = _words(name)
    if len(words) > 1 and words[-1] in ID_ENDINGS:
        return words[-2] + ("s" if words[-1] == "ids" else "")
    return words[-1] if words else ""


def without_title(sheet: Sheet, options: FormatOptions) -> Sheet:
    """Skip the lines of prose above a header, or above a blank line."""
    top = sheet.head[:MAX_TITLE_LINES]
    headers = []
    for index, record in enumerate(takewhile(lambda record: not all_numbers(record.fields), top)):
        fills_top_line = index == 0 and len(record.fields) >= sheet.width
        is_sure = fills_top_line or find_roles(record.fields, options).row is not None
        if is_sure and _names_a_layout(sheet, index, options):
            headers.append(record.fields)
    if headers:  # A title can read like a header too: "Access, all groups".
        return sheet.from_record([record.fields for record in top].index(headers[-1]))
    start = 0
    for index in range(1, len(top)):
        if not _could_be_title(top[index - 1], sheet):
            break
        rest = sheet.from_record(index)
        follows_blank = top[index].line > top[index - 1].line + 1
        is_body = not (_could_be_title(top[index], sheet) or rest.is_ragged)
        if is_body and (follows_blank or _has_header(rest, options)):
            start = index
    return sheet.from_record(start) if start else sheet


def with_header(sheet: Sheet, options: FormatOptions) -> Sheet:
    """Take the first record as the header, if it is one."""
    first = sheet.head[0]
    has_header = {"yes": True, "no": False}.get(options.header)
    if has_header is None and (has_header := _has_header(sheet, options)) is None:
        raise InputError(f"The fields on {first} could be names or data. {SAY_WHETHER_HEADER}")
    names = _names(sheet) if has_header else []
    for name in options.chosen_names().values():
        if name.casefold() not in map(str.casefold, names):
            raise InputError(f"It has no field {name!r}: its top is {first}. Correct the option.")
    if not has_header:
        return sheet
    body = _body(sheet)
    width = max(len(filled(names)), min(body.width, len(names)))
    return replace(body, header=names[:width])


def _body(sheet: Sheet) -> Sheet:
    """The sheet below its first record, with any repeats of a header left out of the samples."""
    first, body = sheet.head[0].fields, sheet.from_record(1)
    others = [record for record in body.head if record.fields != first]
    return body if all_numbers(first) or not others else replace(body, head=others)


def _names(sheet: Sheet) -> list[str]:
    names = sheet.head[0].fields
    return ["", *names] if _lacks_corner(sheet.head[0], sheet) else names


def _lacks_corner(record: Record, sheet: Sheet) -> bool:
    """R writes no name above the row ids of a table."""
    last = sheet.head[-1].fields
    is_one_short = 2 <= len(record.fields) == len(last) - 1
    return is_one_short and bool(last[-1]) and all_numbers(last[1:]) and not is_boolean(last[0])


def _could_be_title(record: Record, sheet: Sheet) -> bool:
    is_odd = len(record.fields) != sheet.stored_width or len(filled(record.fields)) == 1
    is_prose = not all_numbers(record.fields)
    return is_odd and is_prose and sheet.width > 1 and not _lacks_corner(record, sheet)


def _names_a_layout(sheet: Sheet, index: int, options: FormatOptions) -> bool:
    record = sheet.head[index]
    fields = filled(record.fields)
    is_prose = len(fields) == 1 < sheet.width or all(len(field.split()) > 2 for field in fields)
    if options.header == "no" or is_prose or not find_roles(fields, options).name_a_layout:
        return False
    # Names do not come back as data, unless the whole header does.
    others = [other.fields for other in sheet.head if other.fields != record.fields]
    recurs = any(other[:1] == fields[:1] or other[1:2] == fields[1:2] != [] for other in others)
    return not recurs or {"row", "col"} <= {field.casefold() for field in fields}


def _has_header(sheet: Sheet, options: FormatOptions) -> bool | None:
    """Whether the first record is unlike the others. None if there is no telling."""
    names = _names(sheet)
    if _names_a_layout(sheet, 0, options) or set(names) & set(options.chosen_names().values()):
        return True
    if len(sheet.head) == 1:
        return False if any(map(is_number, filled(names))) else None
    fields = list(zip(names, _body(sheet).samples, strict=False))
    # Across a wide table, a stray word below does not hide what the fields hold.
    holds_numbers = all_numbers if len(fields) < 4 else lambda values: not is_wordy(values)
    numeric = [(name, values) for name, values in fields if any(values) and holds_numbers(values)]
    if numeric:
        return _heads_numbers(names, numeric)
    if sheet.is_ragged or any(name in values for name, values in fields if name):
        return False
    coded = [name for name, values in fields if all(map(_has_digit, filter(None, values)))]
    if coded and all(map(_has_digit, coded)):
        return False
    is_known = find_roles(names, options) != Roles()
    is_clear = is_known or len(coded) == len(fields) or len(sheet.head) > 10
    return True if coded and is_clear and not any(map(_has_digit, coded)) else None


def _heads_numbers(names: list[str], numeric: list[tuple[str, Sample]]) -> bool:
    tops = [name for name, _ in numeric if name]
    if 2 * sum(not is_number(name) for name in tops) >= max(len(tops), 1):
        return True
    if len(names) < 3 or len(set(tops)) < len(tops):
        return False
    # The names are numbers too: ids above zeros and ones, or the positions that pandas writes.
    unlike = sum(not is_boolean(name) and all_boolean(values) for name, values in numeric)
    counts_up = tops == list(map(str, range(len(tops)))) and (len(tops) > 3 or not names[0])
    return 2 * unlike >= len(tops) or counts_up or (tops == ["0", "1", "2"] and unlike == 1)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
