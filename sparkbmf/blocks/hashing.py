"""Hashes that are the same on every engine: they place rows, draw samples and identify inputs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.blocks.ids import is_list, is_text, whole
from sparkbmf.jit import kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)


def mix(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser: every bit of a uint64 affects every bit of its hash."""
    mixed = values + _ODD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def hash_ids(ids: pa.Array, seed: int = 0) -> np.ndarray:
    """A uint64 for each id, independent from seed to seed and of the block that holds the row."""
    return mix(hash_values(ids) ^ mix(np.array([seed], np.uint64)))


def uniform(ids: pa.Array, seed: int = 0) -> np.ndarray:
    """A number in (0, 1] for each id, for samples and hold-outs."""
    return ((hash_ids(ids, seed) >> np.uint64(11)) + 1.0) / 2.0**53


def hash_values(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A uint64 for each value, nested or not. The width of a number's type does not count."""
    values = whole(values)
    kind = values.type
    if len(values) == 0 or pa.types.is_null(kind):
        return np.zeros(len(values), np.uint64)
    if pa.types.is_struct(kind):
        hashes = np.zeros(len(values), np.uint64)
        for member in values.flatten():
            hashes = mix(hashes ^ hash_values(member))
        return hashes
    if is_list(kind):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        members = hash_values(values.flatten())
        return hash_sets(
            np.concatenate([[0], np.cumsum(lengths)]), np.arange(len(members)), members
        )
    if pa.types.is_floating(kind):
        return mix(values.cast(pa.float64()).fill_null(0).to_numpy().view(np.uint64))
    if pa.types.is_integer(kind):
        return mix(values.fill_null(0).to_numpy().astype(np.uint64))
    if pa.types.is_decimal128(kind):
        low_words = np.frombuffer(values.buffers()[1], np.uint64)[2 * values.offset :: 2]
        return mix(low_words[: len(values)])
    text = (values if is_text(kind) else values.cast(pa.string())).cast(pa.large_string())
    _, offsets, letters = text.buffers()
    indptr = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return hash_sets(indptr, np.frombuffer(letters, np.uint8), mix(np.arange(256, dtype=np.uint64)))


def hash_sets(indptr: np.ndarray, members: np.ndarray, member_hashes: np.ndarray) -> np.ndarray:
    """A uint64 for each slice of `members`, which are positions in `member_hashes`."""
    hashes = np.empty(len(indptr) - 1, np.uint64)
    _fold(indptr, members, member_hashes, hashes)
    return mix(hashes)


@kernel
def _fold(
    indptr: np.ndarray, members: np.ndarray, member_hashes: np.ndarray, hashes: np.ndarray
) -> None:
    for index in range(len(hashes)):
        folded = np.uint64(0)
        for at in range(indptr[index], indptr[index + 1]):
            turned = (folded << np.uint64(23)) | (folded >> np.uint64(41))
            folded = turned * _ODD + member_hashes[members[at]]
        hashes[index] = folded
