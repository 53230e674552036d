"""Lists in brackets, as Python, NumPy, JSON and PostgreSQL write them."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.errors import InputError
from sparkbmf.io.formats.files import normalized
from sparkbmf.io.formats.sheet import SPACES, Sheet, filled, split_cells, without_blanks
from sparkbmf.io.formats.values import WORDS, Locate

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
ENCLOSED = r"(?s)^(?:\[(.*)\]|\{(.*)\}|\((.*)\)|set\(\))$"
# A list that might also be a label, such as [draft], and the start of one that cannot be.
FLAT = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}|\((?:[^(),]*,[^()]*)?\)|set\(\)")
SURE = re.compile(r"""(?:[\[{(]|\b(?:c|list)\()\s*(?:['"]|np\.)|(?:[\[{]|\w+\()[\[{(]""")
NO_LIST = [text for text, value in WORDS.items() if np.isnan(value)] + ["none", "<na>"]

NUMPY_SCALAR = re.compile(r"np\.\w+\((.*)\)", re.DOTALL)
BARE = re.compile(r"""(?:[^'"\[\]{}()]|\b'\b|\b ?\([^'"()]*\))+""")
NO_LABEL = re.compile(r"null|NULL|None|nan|NaN|<NA>|\.\.\.|\d+: .*")  # The last is of a dict.
CUT_OPEN = re.compile(r"""[\[{(](?:['"\d]|np\.\w+\(.*\)$)[^\]})]*""")


def mostly_bracketed(cells: Sequence[str]) -> bool:
    known = [cell for cell in cells if cell.lower() not in NO_LIST]
    return 2 * sum(bool(FLAT.fullmatch(cell) or SURE.match(cell)) for cell in known) > len(known)


def outline(cell: str) -> str:
    """What the brackets hold, with a digit for each quoted label, since it may hold any mark."""
    return re.sub(QUOTED, "0", re.sub(ENCLOSED, r"\1\2\3", cell)).strip()


def split_bracketed(cells: pa.Array, separator: str, locate: Locate) -> pa.ListArray:
    def refusal(cell: int, cause: str) -> InputError:
        return InputError(
            f"{locate(cell)} holds {cells[cell].as_py()[:60]!r}, {cause}. "
            'Write each list in full, as ["a", "b"] or as a|b.'
        )

    is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(NO_LIST))
    lists = pc.if_else(is_missing, "[]", cells)
    if (stray := pc.index(pc.match_substring_regex(lists, ENCLOSED), False).as_py()) >= 0:
        raise refusal(stray, "which is not a list in brackets")
    # A NUL, which no file holds, is put after each item. An apostrophe in a word opens no quote.
    mark = r"\s" if separator == SPACES else re.escape(separator)
    item = rf"(?s)((?:\w'|{QUOTED}|[^{mark}])*)(?:[{mark}]|$)"
    inner = pc.replace_substring_regex(lists, ENCLOSED, r"\1\2\3")
    items = without_blanks(split_cells(pc.replace_substring_regex(inner, item, "\\1\0"), "\0"))
    encoded = items.values.dictionary_encode()
    labels = pa.array(map(_label, encoded.dictionary.to_pylist()), pa.string())
    labels = labels.take(encoded.indices)
    if (stray := pc.index(labels.is_null(), True).as_py()) >= 0:
        cell = items.value_parent_indices()[stray].as_py()
        raise refusal(cell, f"in which {items.values[stray].as_py()[:30]!r} is not a label")
    return without_blanks(pa.ListArray.from_arrays(items.offsets, labels))


def _label(item: str) -> str | None:
    if scalar := NUMPY_SCALAR.fullmatch(item):
        item = scalar[1]
    if not re.fullmatch(QUOTED, item, re.DOTALL):
        return item if BARE.fullmatch(item) and not NO_LABEL.fullmatch(item) else None
    if "\\" not in item:
        return item[1:-1].strip()
    for parse in (json.loads, ast.literal_eval):  # JSON first: only it joins surrogate pairs.
        with suppress(ValueError, SyntaxError):
            return normalized(parse(item)).strip().encode().decode()
    return None


def refuse_cut_lists(sheet: Sheet) -> None:
    """A list that is not in quotes falls apart at the delimiter."""
    for record in sheet.head:
        *fields, last = filled(record.fields)
        if last.endswith(("]", "}", ")")) and any(map(CUT_OPEN.fullmatch, fields)):
            raise InputError(
                f"The delimiter cuts a list in brackets apart on {record}. "
                "Put each list in double quotes, or pass the right --delimiter."
            )
