"""Ids: integers of any width or strings. They are never positions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.errors import InputError

_ANY_INTEGER = pa.decimal128(38, 0)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def id_type(kind: pa.DataType, field: str) -> pa.DataType:
    """The type in which the ids of `field` come back."""
    if pa.types.is_dictionary(kind):
        return id_type(kind.value_type, field)
    if is_text(kind):
        return pa.string()
    if pa.types.is_integer(kind):
        return kind
    if pa.types.is_decimal(kind) and kind.scale == 0:  # how Spark reads uint64
        return pa.decimal128(min(kind.precision, 38), 0)
    if pa.types.is_null(kind):  # lists that are all empty
        return pa.int64()
    raise InputError(f"field '{field}' holds {kind}, but ids must be integers or strings: cast it")


def whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def encode(ids: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids in order, and the position of each id among them."""
    encoded = pc.dictionary_encode(whole(ids))
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    positions = np.empty(len(order), np.int32)
    positions[order] = np.arange(len(order), dtype=np.int32)
    return encoded.dictionary.take(order), positions.take(encoded.indices.to_numpy())


def locate(ids: pa.Array, among: pa.Array) -> np.ndarray:
    """The position of each id in `among`, or -1.

    Integers match whatever their width, and match their digits, as a text file gives them.
    """
    if len(ids) == 0 or len(among) == 0:
        return np.full(len(ids), -1, np.int32)
    texts = [side for side in (ids, among) if is_text(side.type)]
    if len(texts) == 1 and not pc.any(pc.match_substring_regex(texts[0], r"^-?[0-9]+$")).as_py():
        raise InputError(
            f"ids such as {ids[0].as_py()!r} cannot match ids such as {among[0].as_py()!r}: the "
            "input and the model or column list need the same type of id"
        )
    if ids.type != among.type:
        common = pa.large_string() if texts else _ANY_INTEGER
        ids, among = ids.cast(common), among.cast(common)
    if len(among) <= 8 * len(ids):
        return pc.index_in(ids, value_set=among).fill_null(-1).to_numpy()
    # Arrow builds a hash table of the set that it searches, so that must be the small one.
    present = pc.indices_nonzero(pc.is_in(among, value_set=ids)).cast(pa.int32())
    return present.take(pc.index_in(ids, value_set=among.take(present))).fill_null(-1).to_numpy()


def plain(ids: pa.Array) -> list[int | str]:
    """Ids as Python values that JSON can hold."""
    return [value if isinstance(value, str) else int(value) for value in ids.to_pylist()]
