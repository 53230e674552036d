"""Today's patterns beside yesterday's: stable numbers, and what changed."""

from typing import Any

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.ids import is_text, plain
from sparkbmf.blocks.rows import Csr

_MOST_IDS_LISTED = 100


def keep_numbers(patterns: Csr, before: Csr, n_cols: int, most: int) -> Csr:
    """`patterns`, each at the number of the earlier pattern that it is most like.

    Where a pattern is gone and none takes its number, an empty one holds its place.
    """
    from scipy.optimize import linear_sum_assignment

    n_numbers = min(max(patterns.n_sets, before.n_sets), most)
    before = before.slice(0, min(before.n_sets, n_numbers))
    shared = (patterns.to_scipy(n_cols, float) @ before.to_scipy(n_cols, float).T).toarray()
    likeness = shared / np.maximum(patterns.lengths[:, None] + before.lengths - shared, 1)
    merit = np.tile(-1e-9 * np.arange(n_numbers), (patterns.n_sets, 1))  # new ones fill gaps first
    merit[:, : before.n_sets] += likeness + (likeness == 1) * n_numbers  # unchanged ones never move
    factors, numbers = linear_sum_assignment(merit, maximize=True)
    placed = dict(zip(numbers.tolist(), (patterns.at(factor) for factor in factors), strict=True))
    return Csr.from_sets([placed.get(at, []) for at in range(max(placed, default=-1) + 1)])


def changes(before: pa.Table, after: pa.Table) -> dict[str, Any]:
    """For the manifest, from two tables of patterns."""
    # Integers match their digits, as they do when the patterns are carried over.
    if len({is_text(table["cols"].type.value_type) for table in (before, after)}) > 1:
        before, after = (
            pa.table({"cols": t["cols"].cast(pa.list_(pa.string()))}) for t in (before, after)
        )
    old, new = (
        {at: set(plain(cols.values)) for at, cols in enumerate(t["cols"])} for t in (before, after)
    )
    report: dict[str, list] = {"unchanged": [], "changed": [], "new": [], "gone": []}
    for factor in sorted(old.keys() | new.keys()):
        was, now = old.get(factor, set()), new.get(factor, set())
        if was & now and was != now:
            added, removed = (sorted(ids)[:_MOST_IDS_LISTED] for ids in (now - was, was - now))
            report["changed"].append({"factor": factor, "added": added, "removed": removed})
        elif was & now:
            report["unchanged"].append(factor)
        else:
            report["new"] += [factor] if now else []
            report["gone"] += [factor] if was else []
    return report
