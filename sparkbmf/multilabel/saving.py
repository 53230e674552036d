"""A classifier as tables and a manifest, and back."""

from typing import Any

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.ids import plain, whole
from sparkbmf.boolean.model import patterns_table, read_patterns
from sparkbmf.engine.matrix import Matrix
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError
from sparkbmf.multilabel.classifier import Classifier
from sparkbmf.multilabel.glocal_model import GlocalModel, Penalties
from sparkbmf.multilabel.network import Network, Weights
from sparkbmf.multilabel.options import FactorOptions, GlocalOptions, TrainingOptions
from sparkbmf.multilabel.review import Review
from sparkbmf.multilabel.scaling import Scaler
from sparkbmf.multilabel.scoring import Scorer


def to_saved(
    classifier: Classifier,
    options: TrainingOptions,
    scaling: str,
    matrix: Matrix,
    history: dict[str, Any],
    review: Review,
) -> SavedModel:
    scorer, labels, tally = classifier.scorer, classifier.labels, review.tally
    per_label = {
        "label": labels,
        "ones": matrix.column_ones,
        "support": tally.ones,
        "tp": tally.hits,
        "fp": tally.chosen - tally.hits,
        "fn": tally.ones - tally.hits,
    }
    tables = {"labels": pa.table(per_label)}
    arrays = _scaler_arrays(classifier.scaler) | {"threshold": classifier.threshold}
    if isinstance(scorer, Network):
        rank, arrays = scorer.patterns.n_sets, arrays | scorer.weights._asdict()
        tables["patterns"] = patterns_table(scorer.patterns, labels)
    else:
        assert isinstance(scorer, GlocalModel)
        rank, arrays = scorer.U.shape[1], arrays | scorer._asdict()
    manifest = {
        "model": options.model,
        "options": options.as_dict(),
        "input": matrix.summary() | {"features": classifier.scaler.width},
        "scaling": scaling,
        "rank": rank,
        "threshold": float(scorer.to_probability(np.array(classifier.threshold))),
        "held_out": review.held_out,
        "metrics": tally.metrics(),
        "baseline_metrics": review.baseline.metrics(),
        "training": history,
        "correlations": {
            "labels": plain(labels.take(review.frequent_labels)),
            "matrix": review.correlations.round(3).tolist(),
        },
    }
    return SavedModel(manifest, tables | {"weights": _arrays_table(arrays)})


def from_saved(saved: SavedModel) -> Classifier:
    model = saved.manifest["model"]
    if model not in (FactorOptions.model, GlocalOptions.model):
        raise InputError(f"this needs a model that `train` made, not a '{model}' model")
    labels, arrays = whole(saved.tables["labels"]["label"]), _read_arrays(saved.tables["weights"])
    scorer: Scorer
    if model == FactorOptions.model:
        weights = Weights(*(arrays[name] for name in Weights._fields))
        scorer = Network(weights, read_patterns(saved.tables["patterns"], labels))
    else:
        W, U, b, Z, shares, penalties = (arrays[name].astype(float) for name in GlocalModel._fields)
        scorer = GlocalModel(W, U, b, Z, shares, Penalties(*penalties))
    return Classifier(labels, _read_scaler(arrays), scorer, float(arrays["threshold"]))


def _scaler_arrays(scaler: Scaler) -> dict[str, Any]:
    """Float32 cannot hold a centre such as a date, so what it rounds off is kept too."""
    return scaler._asdict() | {"center_rest": scaler.center - scaler.center.astype(np.float32)}


def _read_scaler(arrays: dict[str, np.ndarray]) -> Scaler:
    """A stored model may lack the last three arrays: the defaults are what it was trained with."""
    kept = arrays["kept"].astype(np.int64)
    return Scaler(
        int(arrays["width"]),
        kept,
        scale=arrays["scale"].astype(float),
        center=arrays["center"].astype(float) + arrays.get("center_rest", 0),
        bound=arrays.get("bound", 20 / np.sqrt(len(kept))),
        term_length=float(arrays.get("term_length", 1)),
    )


def _arrays_table(arrays: dict[str, Any]) -> pa.Table:
    """A line per array, in float32, which is exact for every feature number."""
    singles = [np.asarray(array, np.float32) for array in arrays.values()]
    shapes = pa.array([array.shape for array in singles], pa.list_(pa.int64()))
    offsets = pa.array(np.cumsum([0, *(array.size for array in singles)]), pa.int32())
    values = pa.ListArray.from_arrays(offsets, np.concatenate([array.ravel() for array in singles]))
    return pa.table({"name": list(arrays), "shape": shapes, "values": values})


def _read_arrays(table: pa.Table) -> dict[str, np.ndarray]:
    lines = zip(table["name"].to_pylist(), table["shape"].to_pylist(), table["values"], strict=True)
    return {name: np.array(values.values).reshape(shape) for name, shape, values in lines}
