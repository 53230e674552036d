"""A factorization as tables and a manifest, and back."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.blocks.ids import locate, whole
from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.assign import BestRule
from sparkbmf.boolean.asso import AssoRule
from sparkbmf.boolean.factorization import Factorization
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.mebf import MebfRule
from sparkbmf.boolean.options import BooleanOptions
from sparkbmf.boolean.overview import overview
from sparkbmf.boolean.rule import Rule
from sparkbmf.engine.base import Table
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError

FACTORS_TYPE = pa.list_(pa.int32())


class BooleanModel(NamedTuple):
    columns: pa.Array
    rule: BestRule
    options: BooleanOptions

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "BooleanModel":
        if saved.manifest["model"] != "boolean":
            raise InputError(
                f"this needs a Boolean factorization, not a '{saved.manifest['model']}' model"
            )
        columns = whole(saved.tables["columns"]["col"])
        options = BooleanOptions(**BooleanOptions.among(saved.manifest["options"]))
        patterns = read_patterns(saved.tables["patterns"], columns)
        rule = BestRule(patterns, options.weights, saved.manifest["input"]["rows"])
        return cls(columns, rule, options)

    def patterns_under(self, columns: pa.Array) -> Csr:
        """The patterns as positions in other columns, without the columns that those lack."""
        return self.rule.patterns.renumbered(locate(self.columns, columns))


def patterns_table(patterns: Csr, columns: pa.Array) -> pa.Table:
    factors = np.arange(patterns.n_sets, dtype=np.int32)
    return pa.table({"factor": factors, "cols": patterns.to_arrow(columns)})


def read_patterns(table: pa.Table, columns: pa.Array) -> Csr:
    lists = whole(table["cols"])
    return Csr.from_lengths(
        pc.list_value_length(lists).to_numpy(), locate(lists.flatten(), columns)
    )


def row_factors_table(result: Factorization) -> Table:
    schema = pa.schema({"row": result.matrix.row_type, "factors": FACTORS_TYPE})
    return result.matrix.blocks.table(_row_factors, result.rule, schema)


def _row_factors(block: RowBlock, rule: Rule) -> pa.Table:
    return pa.table({"row": block.ids, "factors": rule.row_factors(block).to_arrow()})


def to_saved(result: Factorization) -> SavedModel:
    matrix, tally = result.matrix, result.tally
    inside = tally.per_factor(tally.inside)
    manifest = {
        "model": "boolean",
        **describe(result),
        "stopped": _why_it_stopped(result),
        "options": result.options.as_dict(),
        "errors": result.errors.tolist(),
        "top_columns_errors": top_columns_errors(result).tolist(),
        "factors": [
            {"rows": rows, "ones": ones, "zeros": zeros}
            for rows, (ones, zeros) in zip(tally.rows.tolist(), inside.tolist(), strict=True)
        ],
    }
    if isinstance(result.rule, AssoRule):
        manifest["tau"] = result.rule.tau
    columns = pa.table({"col": matrix.columns, "ones": matrix.column_ones})
    patterns = patterns_table(result.patterns, matrix.columns)
    return SavedModel(manifest, {"patterns": patterns, "columns": columns, **overview(result)})


def describe(result: Factorization) -> dict[str, Any]:
    """The headline figures, as a manifest has them."""
    ones, hits, wrong = result.matrix.n_ones, result.tally.covered_ones, result.tally.covered_zeros
    metrics = {
        "relative_error": result.error / max(ones, 1),
        "precision": hits / (hits + wrong) if hits + wrong else 1.0,
        "recall": hits / ones if ones else 1.0,
        "missed_ones": ones - hits,
        "false_ones": wrong,
        "top_columns_error": int(top_columns_errors(result)[-1]),
    }
    summary = result.matrix.summary()
    return {
        "error": result.error,
        "ones": ones,
        "rank": result.rank,
        "metrics": metrics,
        "input": summary,
    }


def top_columns_errors(result: Factorization) -> np.ndarray:
    """The trivial answer: with no factor, and with one for each of the most frequent columns."""
    largest = np.zeros(result.rank + 1, np.int64)
    counts = -np.sort(-result.matrix.column_ones)[: np.count_nonzero(result.patterns.lengths)]
    largest[1 : 1 + len(counts)] = counts
    return result.matrix.n_ones - np.cumsum(largest)


def _why_it_stopped(result: Factorization) -> str:
    options, ones, covered = result.options, result.matrix.n_ones, result.tally.covered_ones
    if ones == 0:
        return "the matrix has no ones"
    if result.error == 0:
        return "the fit is exact"
    if options.rank == "auto":
        return "this rank gives the shortest description"
    if covered >= Goal.of(result.rank, options.wanted_coverage, ones).ones:
        return f"{options.wanted_coverage:.4g} of the ones are covered"
    if options.rank is None and result.rank >= options.most_factors:
        return f"the coverage is NOT reached with {result.rank:,} factors; a rank allows more"
    if result.rank >= options.most_factors:
        return "the rank is reached"
    if isinstance(result.rule, MebfRule) and result.rule.seedless:
        return "MEBF finds no seed: the median sums are 1 and the densest lines share no one"
    return "no further factor lowers the error"
