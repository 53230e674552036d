"""Matrices with planted patterns, noise and long-tailed column frequencies, made part by part."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.rows import Csr
from sparkbmf.errors import InputError
from sparkbmf.options import POSITIVE, Seeded, at_least, between, option

_ONES_PER_PART = 4_000_000
_QUALITIES = (
    "amber azure brisk calm coral dusky early fair gold green high iron jade keen late mild"
)
_THINGS = (
    "aspen brook cedar delta ember fern grove heron inlet lark maple north otter pine reed sage"
)


@dataclass(eq=False, repr=False)
class PlantedOptions(Seeded):
    rows: int = option(10_000, "Number of rows.", between(1, 10**11))
    cols: int = option(1_000, "Number of columns.", between(1, 50_000_000))
    rank: int = option(10, "Number of planted patterns.", between(1, 10_000))
    pattern_size: int = option(10, "Mean number of columns in a pattern.", at_least(1))
    factors_per_row: float = option(2.0, "Mean number of patterns in a row.", POSITIVE)
    dropout: float = option(0.05, "Share of the patterns' ones that are removed.", between(0, 1))
    noise: float = option(2.0, "Mean number of stray ones in a row.", at_least(0))
    names: bool = option(False, "Give the columns readable names instead of numbers.")
    layout: Literal["cells", "lists"] = option("cells", "Layout of the table.")

    def check_together(self) -> None:
        if self.ones_per_row > _ONES_PER_PART:
            raise InputError(f"a row may have at most {_ONES_PER_PART:,} ones")

    @property
    def ones_per_row(self) -> float:
        return self.factors_per_row * self.pattern_size + self.noise + 1


class Planted(NamedTuple):
    options: PlantedOptions
    patterns: Csr
    shares: np.ndarray  # of the rows, that use each pattern
    by_popularity: np.ndarray  # the columns

    @classmethod
    def draw(cls, options: PlantedOptions) -> "Planted":
        rng, size = np.random.default_rng(options.seed), options.pattern_size
        by_popularity = rng.permutation(options.cols).astype(np.int32)
        patterns = []
        for length in rng.integers(size - size // 2, size + size // 2 + 1, options.rank):
            popular = by_popularity[_long_tailed(rng, options.cols, length // 3)]
            others = rng.choice(options.cols, min(length, options.cols), replace=False)
            patterns.append(np.sort(list(dict.fromkeys([*popular, *others]))[:length]))
        shares = 1 / np.sqrt(np.arange(options.rank) + 3)
        shares = np.minimum(shares * options.factors_per_row / shares.sum(), 0.5)
        return cls(options, Csr.from_sets(patterns), shares, by_popularity)

    @property
    def parts(self) -> list[range]:
        step = int(_ONES_PER_PART / self.options.ones_per_row)
        rows = range(self.options.rows)
        return [rows[start : start + step] for start in rows[::step]]

    @property
    def columns(self) -> pa.Array:
        if not self.options.names:
            return pa.array(np.arange(self.options.cols))
        pairs = np.array([f"{a}-{b}" for b in _THINGS.split() for a in _QUALITIES.split()])
        series, pair = np.divmod(np.arange(self.options.cols), len(pairs))
        return pa.array(np.char.add(pairs[pair], np.where(series, series.astype(str), "")))

    def matrices(self, rows: range) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The product of the planted factors in these rows, and the same with noise."""
        options, n_rows = self.options, len(rows)
        rng = np.random.default_rng([options.seed, rows.start])
        users = [rng.choice(n_rows, n, replace=False) for n in rng.binomial(n_rows, self.shares)]
        clean = Csr.from_sets(users).transposed(n_rows).to_scipy(
            options.rank
        ) @ self.patterns.to_scipy(options.cols)
        clean.sort_indices()
        kept = Csr.from_scipy(clean).keep(rng.random(clean.nnz, np.float32) >= options.dropout)
        counts = rng.poisson(options.noise, n_rows)
        strays = self.by_popularity[_long_tailed(rng, options.cols, counts.sum())]
        noise = Csr.from_lengths(counts, strays).to_scipy(options.cols)
        noise.sum_duplicates()
        return clean, kept.to_scipy(options.cols) + noise


def count_part(rows: range, planted: Planted) -> tuple[int, int]:
    """The ones, and the error of the planted factors."""
    clean, noisy = planted.matrices(rows)
    return noisy.nnz, (clean != noisy).nnz


def part_table(rows: range, planted: Planted) -> pa.Table:
    ones, ids = Csr.from_scipy(planted.matrices(rows)[1]), np.arange(rows.start, rows.stop)
    if planted.options.layout == "lists":
        return pa.table({"row": ids, "cols": ones.to_arrow(planted.columns)})
    return pa.table(
        {"row": np.repeat(ids, ones.lengths), "col": planted.columns.take(ones.indices)}
    )


def _long_tailed(rng: np.random.Generator, n_items: int, count: int) -> np.ndarray:
    """Item i comes with a chance of about 1 / (i + 10), as words and labels do."""
    drawn = 10 * (1 + n_items / 10) ** rng.random(count) - 10
    return np.minimum(drawn.astype(np.int64), n_items - 1)
