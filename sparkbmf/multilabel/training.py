"""The front of both models: labelled examples and options in, a saved model out."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.matrix import Matrix
from sparkbmf.engine.saved import SavedModel
from sparkbmf.errors import InputError
from sparkbmf.multilabel import factors, glocal
from sparkbmf.multilabel.classifier import Classifier
from sparkbmf.multilabel.examples import Examples, TrainingSet, prepare
from sparkbmf.multilabel.options import FactorOptions, GlocalOptions
from sparkbmf.multilabel.review import Review, review
from sparkbmf.multilabel.saving import to_saved
from sparkbmf.multilabel.scaling import fit_scaler, measure_features
from sparkbmf.multilabel.tuning import Fitted, Stages
from sparkbmf.progress import log

# Up to here a round is over in less time than Spark takes to schedule it.
_SMALL_ROWS, _SMALL_VALUES = 20_000, 2_000_000


class _Plan(NamedTuple):
    options: FactorOptions | GlocalOptions
    patterns: Csr


def train(
    matrix: Matrix,
    options: FactorOptions | GlocalOptions,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    patterns: Csr | None = None,
) -> SavedModel:
    """`matrix` holds the labels, with the features as its extra field.

    Given `patterns`, the factor classifier uses them and does not factorize the labels.
    """
    if matrix.n_ones == 0:
        raise InputError("no row has a label that is on, so there is nothing to learn")
    moments = measure_features(matrix)
    scaler = fit_scaler(moments, matrix.n_rows, options.scaling)
    n_values = moments.n_values(scaler, matrix.n_rows)
    stays_in_one_task = not isinstance(matrix.engine, LocalEngine) and (
        matrix.n_rows <= _SMALL_ROWS and n_values <= _SMALL_VALUES
    )
    if isinstance(options, FactorOptions):
        patterns = patterns or factors.find_patterns(matrix, options, checkpoint)
        n_blocks = factors.blocks_for(matrix.n_rows, n_values)
    else:
        n_blocks = 1 if stays_in_one_task else matrix.blocks.n_blocks
    data = prepare(matrix, scaler, n_values, n_blocks, options)
    if not data.holds_out:
        log.warning("Too few labelled rows to hold some out: the metrics are of training rows")

    plan = _Plan(options, patterns or Csr.empty(0))
    if stays_in_one_task and n_blocks == 1:
        fitted, reviewed = data.blocks.collect(_fit_in_task, (data.facts(), plan))[0]
    else:
        fitted, reviewed = _fit(data, plan, checkpoint)
    data.blocks.release()
    classifier = Classifier(matrix.columns, scaler, fitted.final, reviewed.threshold)
    return to_saved(classifier, options, matrix, fitted.history, reviewed)


def one_thread_per_block() -> AbstractContextManager:
    """Products are small and blocks use the cores: more BLAS threads would wait on each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _fit(data: TrainingSet, plan: _Plan, checkpoint: Checkpoint) -> tuple[Fitted, Review]:
    options, patterns = plan
    stages = Stages(data, checkpoint, options.max_rounds)
    with one_thread_per_block():
        if isinstance(options, FactorOptions):
            fitted = factors.fit(stages, options, patterns)
        else:
            fitted = glocal.fit(stages, options)
        return fitted, review(data, fitted.tuned)


def _fit_in_task(block: Examples, task: tuple[dict[str, Any], _Plan]) -> tuple[Fitted, Review]:
    facts, plan = task
    with LocalEngine() as engine:
        return _fit(TrainingSet(engine.distribute([block]), **facts), plan, NO_CHECKPOINT)
