"""A Boolean model's binned sample, drawn as a matrix."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.ids import plain
from sparkbmf.boolean.overview import KINDS, NO_FACTOR
from sparkbmf.report.charts import BLUE, CRIMSON, ORANGE, WHITE, image
from sparkbmf.report.markup import Html, tag
from sparkbmf.report.parts import count, legend, name, section

DOTS_PER_BIN = 3
MOST_NAMED_COLUMNS = 64
NUMBERED_FROM, NUMBERED_ON_PHONES_FROM = 0.025, 0.04  # a band's share of the map


def heat_map(rows: pa.Table, columns: pa.Table, n_rows: int, n_cols: int) -> Html:
    heights, widths = rows["rows"].to_numpy(), columns["cols"].to_numpy()
    shares = np.array([rows[kind].to_pylist() for kind in KINDS]) / np.outer(heights, widths)
    picture = image(
        _dots(shares, min(DOTS_PER_BIN, heights.min())), "The matrix, ordered by pattern"
    )
    is_named = widths.sum() <= MOST_NAMED_COLUMNS
    names = (tag("span", name(id)) for id in plain(columns["col"].combine_chunks()))

    some_rows = "All" if heights.sum() == n_rows else "A sample of"
    some_columns = "all" if widths.sum() == n_cols else f"{widths.sum():,} of the"
    return section(
        "The matrix, ordered by pattern",
        f"{some_rows} {count(heights.sum(), 'row')} and {some_columns} {count(n_cols, 'column')}. "
        "Each row stands under its rarest pattern and each column under its first; the most "
        "frequent of the other columns come last. Neighbours are merged, and the dots show their "
        "shares.",
        legend(
            covered="Covered one", missed="Missed one", false="False one: a zero that is covered"
        ),
        tag(
            "div",
            tag("div", _bands(columns), class_="top"),
            tag("div", _bands(rows), class_="side"),
            picture,
            tag("div", names, class_="names") if is_named else None,
            class_="heat",
        ),
    )


def _dots(shares: np.ndarray, per_bin: int) -> np.ndarray:
    """Dots of pure colours, in proportion. A blend would hide a few errors inside a block."""
    _, height, width = shares.shape
    start = np.random.default_rng(0).random((height, 1, width))
    levels = (start + np.arange(per_bin)[:, None] / per_bin) % 1
    kinds = (levels >= shares.cumsum(axis=0)[:, :, None]).sum(axis=0)
    return np.array([BLUE, ORANGE, CRIMSON, WHITE])[kinds.reshape(-1, width)]


def _bands(bins: pa.Table) -> Iterator[Html]:
    for factor, run in groupby(bins["factor"].to_pylist()):
        size = len(list(run))
        if factor == NO_FACTOR:
            yield tag("span", title="In no pattern", style=f"flex:{size}", class_="none")
            continue
        number = factor if size >= NUMBERED_FROM * len(bins) else None
        kind = "narrow" if size < NUMBERED_ON_PHONES_FROM * len(bins) else None
        yield tag("span", number, title=f"Pattern {factor}", style=f"flex:{size}", class_=kind)
