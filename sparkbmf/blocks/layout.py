"""The layouts of input tables, and how each is brought to one list of columns per line."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.blocks.ids import id_type, is_list, whole
from sparkbmf.errors import InputError
from sparkbmf.options import POSITIVE, Options, option

KINDS = ("one", "unknown", "zero")
PANDAS_INDEX = "__index_level_"  # how the field of an index with no name starts
NO_FIELD = "none"  # in place of a name: rows are numbered, or every line is a one


@dataclass(eq=False, repr=False)
class Layout(Options):
    row_field: str = option("row", "Field of the row ids; none: number the rows.")
    col_field: str = option("col", "Field of the column ids, one cell per line.")
    value_field: str = option("value", "Field of the cells' values; none: each line is a one.")
    list_field: str | None = option(None, "Field of each row's list of ids [cols or labels].")
    unknown_field: str = option("unknown", "Field of each row's list of unknown cells, if any.")
    threshold: float | None = option(
        None, "Values from here up are ones, the others zeros.", POSITIVE
    )


@dataclass(frozen=True)
class Fields:
    """A layout, matched to the fields of one table."""

    row: str
    col: str | None = None  # set for the cells layout
    value: str | None = None
    ones: str | None = None  # set for the lists and examples layouts
    unknown: str | None = None
    extra: tuple[str, ...] = ()
    threshold: float | None = None

    @classmethod
    def find(
        cls, names: Sequence[str], layout: Layout, extra: Sequence[str] = (), labelled: bool = True
    ) -> "Fields":
        def spelt(name: str) -> str:
            """The field of this name, or else the only one that differs from it in case alone."""
            alike = [other for other in names if other.casefold() == name.casefold()]
            return alike[0] if len(alike) == 1 else name

        def required(*choices: str) -> str:
            if found := [name for name in (*choices, *map(spelt, choices)) if name in names]:
                return found[0]
            raise _no_field(choices, names)

        def optional(name: str, default: str) -> str | None:
            # A name that the user chose must exist: a typo would drop its data in silence.
            return required(name) if spelt(name) in names or name != default else None

        row = layout.row_field
        if row != NO_FIELD:
            row = optional(row, Layout.row_field) or row
        if missing := [name for name in extra if name not in names]:
            raise _no_field(missing[:1], names)
        if not labelled:
            return cls(row, extra=tuple(extra))
        lists = [layout.list_field] if layout.list_field else ["cols", "labels"]
        if extra or layout.list_field:
            source, has_lists = required(*lists), True
        elif layout.col_field != Layout.col_field:
            source, has_lists = required(layout.col_field), False
        else:
            source = required(layout.col_field, *lists)
            has_lists = source.casefold() in lists
        if source == row:
            raise InputError(f"field '{row}' cannot give both the rows and the columns")
        if has_lists:
            if layout.threshold is not None:
                raise InputError(f"a threshold needs values, and field '{source}' holds only ids")
            unknown = optional(layout.unknown_field, Layout.unknown_field)
            return cls(row, ones=source, unknown=unknown, extra=tuple(extra))
        if layout.threshold is not None:
            return cls(
                required(row), source, required(layout.value_field), threshold=layout.threshold
            )
        if layout.value_field == NO_FIELD:
            return cls(required(row), source)
        return cls(required(row), source, optional(layout.value_field, Layout.value_field))

    @property
    def names(self) -> list[str]:
        used = (self.row, self.col, self.value, self.ones, self.unknown, *self.extra)
        return list(dict.fromkeys(name for name in used if name))

    def col_type(self, schema: pa.Schema) -> pa.DataType:
        if self.col:
            return id_type(schema.field(self.col).type, self.col)
        kinds = []
        for name in filter(None, (self.ones, self.unknown)):
            kind = schema.field(name).type
            if not (is_list(kind) or pa.types.is_null(kind)):
                raise InputError(f"field '{name}' holds {kind}, but must hold lists of ids")
            if is_list(kind) and not pa.types.is_null(kind.value_type):
                kinds.append(id_type(kind.value_type, name))
        if len({kind == pa.string() for kind in kinds}) > 1:
            raise InputError(f"fields '{self.ones}' and '{self.unknown}' hold different id types")
        return kinds[0] if kinds else pa.int64()


def _no_field(choices: Sequence[str], names: Sequence[str]) -> InputError:
    return InputError(
        f"the input has no field {' or '.join(map(repr, choices))}; its fields are "
        f"{', '.join(map(repr, names))}. Rename one, or name it with a --*-field option"
    )


def as_lists(table: pa.Table, fields: Fields) -> tuple[pa.Array, dict[str, pa.ListArray]]:
    """Row ids, and for each kind of cell present a list of column ids per line."""
    rows = _ids(table[fields.row], id_type(table[fields.row].type, fields.row), fields.row)
    col_type = fields.col_type(table.schema)
    if fields.col is None:
        named = {"one": fields.ones, "unknown": fields.unknown}
        return rows, {k: _lists(table[name], col_type, name) for k, name in named.items() if name}

    cols = _ids(table[fields.col], col_type, fields.col)
    # Cells usually come row by row; each such run becomes one line.
    changes = pc.indices_nonzero(pc.not_equal(rows[1:], rows[:-1])).to_numpy().astype(np.int32)
    bounds = np.concatenate([[0], changes + 1, [len(rows)]], dtype=np.int32)
    if fields.value is None:
        return rows.take(bounds[:-1]), {"one": pa.ListArray.from_arrays(bounds, cols)}
    lists = {}
    for kind, mask in zip(KINDS, _read_values(table, fields), strict=True):
        offsets = np.concatenate([[0], np.cumsum(mask)], dtype=np.int32)[bounds]
        lists[kind] = pa.ListArray.from_arrays(offsets, cols.filter(mask))
    return rows.take(bounds[:-1]), lists


def _ids(values: pa.Array | pa.ChunkedArray, kind: pa.DataType, field: str) -> pa.Array:
    ids = whole(values.cast(kind))
    if ids.null_count:
        raise InputError(f"field '{field}' has a null id: drop those lines or fill them in")
    return ids


def _lists(column: pa.ChunkedArray, kind: pa.DataType, field: str) -> pa.ListArray:
    lists = whole(column if is_list(column.type) else column.cast(pa.list_(kind)))
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()  # a null list is an empty one
    offsets = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, _ids(lists.flatten(), kind, field))


def _read_values(table: pa.Table, fields: Fields) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks of the ones, the unknown cells and the zeros."""
    column = table[fields.value]
    if not is_numeric(column.type):
        raise InputError(f"field '{fields.value}' holds {column.type}, not numbers or Booleans")
    if not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    values = column.to_numpy()
    one, unknown, stray = classify(values, fields.threshold)
    if stray is not None:
        row, col = (table[name][stray].as_py() for name in (fields.row, fields.col))
        raise not_boolean(row, col, values[stray])
    return one, unknown, ~(one | unknown)


def is_numeric(kind: pa.DataType) -> bool:
    """Whether a field of this type can hold the values of cells."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    numbers = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return numbers or kind in (pa.bool_(), pa.null())


def classify(
    values: np.ndarray, threshold: float | None
) -> tuple[np.ndarray, np.ndarray, int | None]:
    """Masks of the ones and the unknown cells, and where a value is none of 0, 1 and NaN."""
    unknown = np.isnan(values)
    if threshold is not None:
        return values >= threshold, unknown, None
    one = values == 1
    stray = ~(one | unknown | (values == 0))
    return one, unknown, int(stray.argmax()) if stray.any() else None


def not_boolean(row: object, col: object, value: float) -> InputError:
    return InputError(
        f"cell (row {row!r}, column {col!r}) has the value {value:g}, but cells must be 0, 1 or "
        "unknown: give a threshold to turn numbers into ones and zeros"
    )
