"""From rows to a model: connect them, choose a start, solve, and order the factors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparkbmf.engine.base import Blocks, Engine, LostState, Table
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.threads import one_thread
from sparkbmf.nmf import records
from sparkbmf.nmf.codes import State
from sparkbmf.nmf.graphs import Graph, connect
from sparkbmf.nmf.metrics import hoyer_sparsity
from sparkbmf.nmf.model import NmfModel, code_lines, codes_schema
from sparkbmf.nmf.placement import Block
from sparkbmf.nmf.pyramid import shrunk_size
from sparkbmf.nmf.rows import Dataset, Rows, unit_rows
from sparkbmf.nmf.solver import Solution, solve
from sparkbmf.nmf.start import starting_basis
from sparkbmf.progress import log

_MOST_LOSSES = 3
_SMALL_VALUES = 2_000_000  # in the rows, the codes and the basis together


@dataclass(eq=False)
class Fit:
    """A model, and the codes of the rows that it was fitted to. They last as long as the engine."""

    model: NmfModel
    data: Dataset
    graph: Graph
    solution: Solution
    factors: np.ndarray  # the solver's numbers of the model's factors
    engine: Engine  # that the rows came from

    def pairs(self) -> Blocks[tuple[Block, State | None]]:
        return self.graph.blocks.zip(self.solution.states)

    def codes_table(self) -> Table:
        table = self.pairs().table(_code_lines, self.factors, codes_schema(self.data.id_type))
        return table if table.engine is self.engine else self.engine.from_arrow(table.to_arrow())

    def to_saved(self) -> SavedModel:
        course, options = self.solution.course, self.model.options
        usage, sparsity = course.usage[self.factors], hoyer_sparsity(self.model.basis)
        size = options.image_size()
        metrics: dict[str, Any] = {
            "rows": self.data.n_rows,
            "features": self.model.basis.shape[1],
            "rank": len(self.factors),
            "passes": course.n_passes,
            "converged": course.has_converged(options.tolerance),
            "relative_error": course.relative_error,
            "sparsity": float(sparsity.mean()) if len(sparsity) else 0.0,
            "neighbour_recall": self.graph.recall,
            "image_shape": size and shrunk_size(size, options.pyramid),
            "factor_share": (usage / usage.sum()).tolist(),
            "factor_sparsity": sparsity.tolist(),
            "objective": course.objectives,
        }
        return self.model.to_saved(metrics)


@one_thread()
def fit(data: Dataset, edges: Table | None = None, checkpoint: Checkpoint = NO_CHECKPOINT) -> Fit:
    if edges is not None and data.preparation.options.graphs is None:
        data = data.with_graphs("edges")
    engine, n_features = data.rows.engine, data.n_features
    data, features = data.narrowed()
    if edges is None and _is_small_for_spark(data):
        data, checkpoint = _on_driver(data), NO_CHECKPOINT
    options, sample = data.preparation.options, data.sample()
    start = starting_basis(sample.values, options.rank, options.seed)
    if options.solver == "multiplicative":  # which never leaves a zero
        start = unit_rows(start + np.float32(0.1 / np.sqrt(data.n_features)))
    graph, solution = _connect_and_solve(data, sample, edges, start, checkpoint)

    course = solution.course
    if options.tolerance and not course.has_converged(options.tolerance):
        log.warning(f"Still improving after {course.n_passes} passes: max_passes stopped the fit")
    factors = np.argsort(-course.usage, kind="stable")[: np.count_nonzero(course.usage)]
    if len(factors) < options.rank:
        log.info(f"Rank {len(factors)}: no row uses the other factors")
    basis = np.zeros((len(factors), n_features), np.float32)
    basis[:, features] = course.basis[factors]
    return Fit(NmfModel(data.preparation, basis), data, graph, solution, factors, engine)


@one_thread()
def smooth(model: NmfModel, data: Dataset, edges: Table | None = None) -> Fit:
    """Codes under the whole objective: the basis is fixed, and the graphs are among these rows."""
    engine = data.rows.engine
    if edges is None and _is_small_for_spark(data):
        data = _on_driver(data)
    graph, solution = _connect_and_solve(data, data.sample(), edges, model.basis, learn_basis=False)
    return Fit(model, data, graph, solution, np.arange(len(model.basis)), engine)


def _is_small_for_spark(data: Dataset) -> bool:
    """Whether a pass is over in far less time than Spark takes to schedule it."""
    engine, rank = data.rows.engine, data.preparation.options.rank
    if isinstance(engine, LocalEngine) or engine.fixed_blocks:
        return False
    return data.n_values + rank * (data.n_rows + data.n_features) <= _SMALL_VALUES


def _on_driver(data: Dataset) -> Dataset:
    rows = records.draw(data.rows, 1.0, 8 * data.n_values + 64 * data.n_rows)
    return replace(data, rows=LocalEngine(blocks=1).distribute([rows]))


def _connect_and_solve(
    data: Dataset,
    sample: Rows,
    edges: Table | None,
    start: np.ndarray,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    learn_basis: bool = True,
) -> tuple[Graph, Solution]:
    """After the loss of an executor, go on from the last saved state, or else from the start."""
    losses = 0
    while True:
        try:
            graph = connect(data, sample, edges)
            return graph, solve(graph, start, data.preparation.options, checkpoint, learn_basis)
        except LostState as error:
            if (losses := losses + 1) > _MOST_LOSSES:
                raise
            log.warning(f"Going back: {error}")


def _code_lines(pair: tuple[Block, State | None], factors: np.ndarray) -> pa.Table:
    block, state = pair
    assert state is not None
    return code_lines(state.codes[:, factors], block.rows)
