"""Records: named tuples of arrays that have a line per row, and how they are cut and joined."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.engine.base import Blocks

R = TypeVar("R", bound=Any)


def take(records: R, which: np.ndarray) -> R:
    """The lines at the positions `which`."""
    picked = (part.take(which) if isinstance(part, pa.Array) else part[which] for part in records)
    return type(records)(*picked)


def stack(parts: Sequence[R], _: object = None) -> R:
    return parts[0] if len(parts) == 1 else type(parts[0])(*map(_join, zip(*parts, strict=True)))


def in_key_order(parts: Sequence[R]) -> R:
    """One order for any partitioning, so that ties break alike."""
    records = stack(parts)
    return take(records, np.argsort(records.keys, kind="stable"))


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each label that occurs, with its positions in rising order."""
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order])) + 1
    for positions in np.split(order, starts) if len(order) else ():
        yield int(labels[positions[0]]), positions


def scatter(records: R, homes: np.ndarray) -> Iterator[tuple[int, R]]:
    """For `regroup`: each line to its block in `homes`."""
    return ((home, take(records, lines)) for home, lines in groups(homes))


def draw(blocks: Blocks[R], share: float, total_bytes: float) -> R:
    """About `share` of the lines, chosen by their keys, in rounds that the driver can receive."""
    share = min(share, 1.0)
    n_rounds = 1 + math.floor(2 * share * total_bytes / blocks.engine.result_limit)
    bounds = np.linspace(0, share, n_rounds + 1)
    spans = pairwise(bounds)
    return in_key_order([part for span in spans for part in blocks.collect(_within, span)])


def _within(records: R, span: tuple[float, float]) -> R:
    return take(records, np.flatnonzero((span[0] < records.keys) & (records.keys <= span[1])))


def _join(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], pa.Array):
        return pa.concat_arrays(parts)
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)
