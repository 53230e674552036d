"""Scoring a model on rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.hashing import uniform
from sparkbmf.blocks.ids import encode, plain, whole
from sparkbmf.blocks.rows import RowBlock
from sparkbmf.engine.base import Blocks
from sparkbmf.engine.threads import one_thread
from sparkbmf.errors import InputError
from sparkbmf.nmf import records
from sparkbmf.nmf.codes import State
from sparkbmf.nmf.fit import smooth
from sparkbmf.nmf.metrics import clustering_scores, hoyer_sparsity
from sparkbmf.nmf.model import NmfModel
from sparkbmf.nmf.placement import Block
from sparkbmf.nmf.rows import Dataset, Rows
from sparkbmf.progress import log

CLUSTERED_ROWS = 20_000  # of more rows, a sample is clustered
MOST_CLASSES = 2000


class _Keyed(NamedTuple):
    keys: np.ndarray
    values: np.ndarray | pa.Array


@one_thread()
def reconstruction(model: NmfModel, data: Dataset) -> dict[str, float]:
    """With each row's own best codes, as `transform` gives them."""
    squared_error, lengths, energy = data.rows.reduce(_errors, model)
    sparsity = hoyer_sparsity(model.basis)
    return {
        "rows": data.n_rows,
        "relative_error": float(np.sqrt(squared_error / (energy or 1))),
        "mean_row_error": lengths / data.n_rows,
        "sparsity": float(sparsity.mean()) if len(sparsity) else 0.0,
    }


def clustering(
    model: NmfModel, data: Dataset, loaded: Blocks[RowBlock], field: str
) -> dict[str, float]:
    """With codes that the graphs among these rows have smoothed, as a fit gives them."""
    share, seed = CLUSTERED_ROWS / data.n_rows, model.options.seed
    labelled = records.draw(loaded.map(_classes, (field, seed)), share, 64 * data.n_rows)
    names, classes = encode(labelled.values)
    if len(names) > MOST_CLASSES:
        raise InputError(f"field '{field}' has more than {MOST_CLASSES:,} classes: name another")
    if "edges" in model.options.graph_weights():
        log.info("The model's edge table is not at hand: clustering codes without any graph")
        data = data.with_graphs("none")
    coded = smooth(model, data).pairs().map(_codes, None)
    codes = records.draw(coded, share, 8 * len(model.basis) * data.n_rows).values
    return clustering_scores(codes, classes, seed)


def _errors(rows: Rows, model: NmfModel) -> tuple[float, ...]:
    errors = model.fit_rows(rows)[1]
    return tuple(float(p.sum(dtype=np.float64)) for p in (errors, np.sqrt(errors), rows.energies))


def _classes(block: RowBlock, shared: tuple[str, int]) -> _Keyed:
    assert block.extra is not None
    field, seed = shared
    classes = whole(block.extra[field])
    if pa.types.is_nested(classes.type):
        raise InputError(f"field '{field}' holds {classes.type}, but must hold one class per row")
    if pa.types.is_dictionary(classes.type):
        classes = classes.dictionary_decode()
    if classes.null_count:
        row = plain(block.ids.filter(classes.is_null())[:1])[0]
        raise InputError(f"row {row!r} has no class in field '{field}': drop it or fill it in")
    return _Keyed(uniform(block.ids, seed), classes)


def _codes(pair: tuple[Block, State | None], _: None) -> _Keyed:
    block, state = pair
    assert state is not None
    return _Keyed(block.rows.keys, state.codes)
