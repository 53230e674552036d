"""The options that say how to read a file, where the file itself does not."""

import io
from dataclasses import dataclass
from typing import Literal

from sparkbmf.blocks.layout import NO_FIELD, Layout
from sparkbmf.errors import InputError
from sparkbmf.options import at_least, between, option


@dataclass(eq=False, repr=False)
class FormatOptions(Layout):
    format: Literal[
        "auto",
        "parquet",
        "pairs",
        "lists",
        "transactions",
        "table",
        "categories",
        "mtx",
        "npz",
        "libsvm",
        "xc",
        "arff",
    ] = option("auto", "How INPUT is laid out.")
    header: Literal["auto", "yes", "no"] = option("auto", "Whether a text file names its fields.")
    delimiter: str | None = option(None, "What separates fields: a character, tab or space.")
    list_separator: str | None = option(None, "What separates the ids within a list.")
    blank: Literal["auto", "zero", "unknown"] = option("auto", "What a table's blank cell means.")
    encoding: str = option("utf-8", "Encoding of a text file.")
    label_file: str | None = option(None, "ARFF: Mulan's XML file [the one beside INPUT].")
    label_count: int | None = option(None, "ARFF: the first N attributes are labels; -N: the last.")
    feature_count: int | None = option(None, "LIBSVM: the number of features.", at_least(1))
    first_index: int | None = option(None, "LIBSVM: the first feature's index.", between(0, 1))

    def check_together(self) -> None:
        mark = as_mark(self.delimiter)
        if mark is not None and not (len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'):
            raise InputError(f"delimiter must be one character, tab or space, not {mark!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(f"there is no text encoding {self.encoding!r}: try cp1252") from None

    def field_names(self) -> dict[str, list[str]]:
        """For each role, the names that its field may have."""
        return {
            "row": [] if self.row_field == NO_FIELD else [self.row_field],
            "col": [self.col_field],
            "cols": [self.list_field] if self.list_field else ["cols", "labels"],
            "value": [] if self.value_field == NO_FIELD else [self.value_field],
            "unknown": [self.unknown_field],
        }

    def has_field(self, role: str) -> bool:
        """False if the user said that no field has this role."""
        return bool(self.field_names()[role])

    def chosen_names(self) -> dict[str, str]:
        """The names that the user gave, which a header must therefore have."""
        usual = FormatOptions().field_names()
        given = self.field_names().items()
        return {role: names[0] for role, names in given if names and names != usual[role]}


def as_mark(name: str | None) -> str | None:
    """The character that an option's value stands for."""
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(name or "", name)
