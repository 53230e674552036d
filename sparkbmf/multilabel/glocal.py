"""GLOCAL (Zhu, Kwok and Zhou, 2018): latent labels with global and local label correlations.

Y is +1 or -1, and J marks its known cells. With F = X W U', and F_m the rows of group m, minimise

    |J * (Y - V U' - b)|^2 + a |V - X W|^2 + rv |V|^2 + ru |U|^2 + rw |W|^2 + rb |b + 1|^2
        + sum over m of ( cg (n_m / n) |F Z_m|^2 + cl |F_m Z_m|^2 )

where Z_m Z_m' is group m's learned label Laplacian. Each round lowers it in V, Z, (U, b) and W.
The blocks solve V and return sums over their rows; the driver does the rest from those sums.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparkbmf.engine.base import Blocks
from sparkbmf.errors import InputError
from sparkbmf.multilabel import glocal_steps as steps
from sparkbmf.multilabel.examples import ALL_ROWS, Draws, Sizes
from sparkbmf.multilabel.glocal_model import GlocalModel, Penalties
from sparkbmf.multilabel.glocal_rows import FeatureGrams, Grouped, group_rows, group_sizes, sum_rows
from sparkbmf.multilabel.options import GlocalOptions
from sparkbmf.multilabel.tuning import Fitted, Stages

MOST_DRIVER_VALUES = 1 << 25  # in one array
_LOW_RANK, _HIGH_RANK, _PRODUCTS_PER_PASS = 64, 256, 200_000_000
_LAPLACIAN_WIDTH = 20
_STRONGEST_RIDGE, _RIDGE_STEP = 25.0, 2.5
_ROUNDS_PER_RIDGE = 2
_ROUNDS_TO_SETTLE = 3
_PATIENCE = 2


class Run(NamedTuple):
    model: GlocalModel
    # At the start of each round, since the rows or the penalties last changed.
    objectives: np.ndarray = np.empty(0)


@dataclass(eq=False)
class Solver:
    """Rounds of alternating minimisation on some of the rows."""

    blocks: Blocks[Grouped]
    rows: Draws
    grams: FeatureGrams

    def round(self, run: Run, *_: object) -> Run:
        model = run.model
        sums = self.blocks.reduce(sum_rows, (model, self.rows))  # solves V
        objective = steps.objective(model, sums)
        model = steps.lower_laplacians(model, sums)
        model = steps.lower_labels(model, sums)
        model = steps.lower_weights(model, sums, self.grams)
        return Run(model, np.append(run.objectives, objective))


def fit(stages: Stages, options: GlocalOptions) -> Fitted:
    """As in the paper, first without the Laplacians and then with them."""
    data, sizes = stages.data, stages.data.sizes
    blocks = group_rows(data, options.n_groups, options.seed)
    start = _starting_model(sizes, blocks.reduce(group_sizes, options.n_groups), options)
    solver, on_all_rows = (
        Solver(blocks, rows, FeatureGrams(blocks, rows, options.n_groups, sizes.n_features))
        for rows in (data.training, ALL_ROWS)
    )

    def weaken_ridge(run: Run, merits: np.ndarray) -> Run:
        ridge = options.ridge or _STRONGEST_RIDGE / _RIDGE_STEP ** len(merits)
        penalties = start.penalties._replace(rw=ridge * start.penalties.a)
        run = Run(run.model._replace(penalties=penalties))
        for _ in range(_ROUNDS_PER_RIDGE):
            run = solver.round(run)
        return run

    path = stages.while_improving("tuning", Run(start), weaken_ridge, _model, _PATIENCE)
    run = Run(_with_laplacians(path.best, sizes, options))
    tuned = stages.while_improving("training", run, solver.round, _model, _PATIENCE)
    final = tuned.best
    if data.worth_refitting:
        final = stages.repeat("refitting", Run(final), on_all_rows.round, _ROUNDS_TO_SETTLE).model
    history = {
        "rounds": _ROUNDS_PER_RIDGE * (path.best_round + 1) + tuned.best_round + 1,
        "ridge": final.penalties.rw / final.penalties.a,
        "held_out_merit": [*path.merits.tolist(), *tuned.merits.tolist()],
        "objective": tuned.latest.objectives.tolist(),
    }
    return Fitted(tuned.best, final, history)


def _model(run: Run) -> GlocalModel:
    return run.model


def check_size(sizes: Sizes, options: GlocalOptions) -> None:
    rank, n_systems = _rank(sizes, options), sizes.n_labels if sizes.n_unknown else 1
    size = max(
        n_systems * (rank + 1) ** 2,
        max(sizes.n_features, sizes.n_labels) * max(rank, options.n_groups),
        options.n_groups * sizes.n_labels * _LAPLACIAN_WIDTH,
    )
    if size > MOST_DRIVER_VALUES:
        raise InputError(
            f"at rank {rank}, GLOCAL would need an array of {size:,} numbers, but at most "
            f"{MOST_DRIVER_VALUES:,} are supported: lower rank or n_groups, or drop the rarest "
            "features or labels"
        )


def _rank(sizes: Sizes, options: GlocalOptions) -> int:
    """A higher rank is more accurate, so the default is as high as is cheap."""
    room = MOST_DRIVER_VALUES // 4
    cheap = min(max(_PRODUCTS_PER_PASS // sizes.n_values, _LOW_RANK), _HIGH_RANK)
    if sizes.n_unknown:  # every row and every label then has a rank x rank system
        cheap = min(_LOW_RANK, math.isqrt(room // sizes.n_labels) - 1)
    default = max(min(cheap, room // max(sizes.n_features, sizes.n_labels)), 8)
    return min(options.rank or default, sizes.n_labels)


def _starting_model(sizes: Sizes, in_groups: np.ndarray, options: GlocalOptions) -> GlocalModel:
    rank, rng = _rank(sizes, options), np.random.default_rng(options.seed)
    a = float(sizes.label_known.mean() / sizes.n_rows)  # the share of cells that are known
    # U is shrunk by a tenth of a label's variance, so that only faint latent labels fade away.
    variance = np.mean(4 * sizes.label_rates * (1 - sizes.label_rates))
    Z = rng.standard_normal((options.n_groups, sizes.n_labels, _LAPLACIAN_WIDTH))
    return GlocalModel(
        W=np.zeros((sizes.n_features, rank)),
        U=np.linalg.qr(rng.standard_normal((sizes.n_labels, rank)))[0],
        b=2 * sizes.label_rates - 1,
        Z=Z / np.linalg.norm(Z, axis=2, keepdims=True),
        shares=in_groups / sizes.n_rows,
        penalties=Penalties(a, rv=0.01 * a, ru=0.1 * a * variance * sizes.n_rows, rw=a, rb=0.01),
    )


def _with_laplacians(model: GlocalModel, sizes: Sizes, options: GlocalOptions) -> GlocalModel:
    """Their weights are scaled to the data as the authors' code scales them."""
    per_pair = float(sizes.label_known.sum() / sizes.n_rows**2)
    cg, cl = options.global_weight * per_pair, options.local_weight * per_pair * options.n_groups**2
    return model._replace(penalties=model.penalties._replace(cg=cg, cl=cl))
