"""The front of both models: labelled examples and options in, a saved model out."""

from typing import NamedTuple

from sparkbmf.blocks.rows import Csr
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.engine.local import LocalEngine
from sparkbmf.engine.matrix import Matrix
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.threads import one_thread
from sparkbmf.errors import InputError
from sparkbmf.multilabel import factors, glocal
from sparkbmf.multilabel.classifier import Classifier
from sparkbmf.multilabel.examples import Examples, Sizes, TrainingSet, prepare
from sparkbmf.multilabel.moments import measure_features
from sparkbmf.multilabel.options import FactorOptions, GlocalOptions
from sparkbmf.multilabel.review import Review, review
from sparkbmf.multilabel.saving import to_saved
from sparkbmf.multilabel.scaling import fit_scaler
from sparkbmf.multilabel.tuning import Fitted, Stages

_SMALL_ROWS, _SMALL_VALUES = 20_000, 2_000_000


class _Plan(NamedTuple):
    options: FactorOptions | GlocalOptions
    patterns: Csr | None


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
    scaler, scaling = fit_scaler(matrix, moments, options.scaling)
    sizes = Sizes.of(matrix, scaler, moments)
    in_one_task = not isinstance(matrix.engine, LocalEngine) and _is_small(sizes)
    if isinstance(options, FactorOptions):
        factors.check_size(sizes, options)
        if patterns is None:
            patterns = factors.find_patterns(matrix, options, checkpoint)
        n_blocks = factors.blocks_for(sizes)
    else:
        glocal.check_size(sizes, options)
        n_blocks = 1 if in_one_task else matrix.blocks.n_blocks
    data = prepare(matrix, scaler, moments, n_blocks, options)

    plan = _Plan(options, patterns)
    if in_one_task and n_blocks == 1:
        fitted, reviewed = data.blocks.collect(_fit_in_task, (sizes, data.cut, plan))[0]
    else:
        fitted, reviewed = _fit(data, plan, checkpoint)
    data.blocks.release()
    classifier = Classifier(matrix.columns, scaler, fitted.final, reviewed.threshold)
    return to_saved(classifier, options, scaling, matrix, fitted.history, reviewed)


def _is_small(sizes: Sizes) -> bool:
    """Whether a round is over in less time than Spark takes to schedule it."""
    return sizes.n_rows <= _SMALL_ROWS and sizes.n_stored <= _SMALL_VALUES


def _fit(data: TrainingSet, plan: _Plan, checkpoint: Checkpoint) -> tuple[Fitted, Review]:
    options, patterns = plan
    stages = Stages(data, checkpoint, options.max_rounds)
    with one_thread():
        if isinstance(options, FactorOptions):
            assert patterns is not None
            fitted = factors.fit(stages, options, patterns)
        else:
            fitted = glocal.fit(stages, options)
        return fitted, review(data, fitted.tuned)


def _fit_in_task(block: Examples, task: tuple[Sizes, float, _Plan]) -> tuple[Fitted, Review]:
    sizes, cut, plan = task
    with LocalEngine() as engine:
        return _fit(TrainingSet(engine.distribute([block]), sizes, cut), plan, NO_CHECKPOINT)
