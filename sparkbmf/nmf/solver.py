"""L2,1 multi-graph NMF (Zhou, Yao and Li), of which the rest of the family are settings.

Over codes S >= 0 and a basis H >= 0 with rows of length 1, minimise

    sum over rows of loss(x - s H)  +  alpha * sum over graphs of mu trace(S' L S)  +  l1 * sum(S)

In a pass the blocks improve their codes, and then the driver improves the basis. With HALS, both
start ahead of where they were (Ang and Gillis, 2019). A pass that overshoots is dropped, and a
plain one follows, which cannot raise the objective.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparkbmf.engine.base import B, Blocks
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.nmf import codes
from sparkbmf.nmf.codes import State, Totals, Trial
from sparkbmf.nmf.course import Course
from sparkbmf.nmf.graphs import Graph
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.resume import Keeper
from sparkbmf.nmf.updates import hals, multiplicative
from sparkbmf.progress import progress


class Solution(NamedTuple):
    states: Blocks[State]
    course: Course


def solve(
    graph: Graph,
    start: np.ndarray,
    options: NmfOptions,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    learn_basis: bool = True,
) -> Solution:
    improve_basis = _improve_basis if learn_basis else _keep_basis
    keeper = Keeper(checkpoint, graph)
    if saved := keeper.load():
        states, course = saved
    else:
        course = Course.starting_at(start)
        trial = course.next_trial(options)
        states, totals = _exchange(graph.blocks, codes.first_pass, trial, graph.n_blocks)
        course.accept(trial, totals, improve_basis(trial, totals))

    with progress("Factorizing", options.max_passes - course.n_passes) as advance:
        while course.n_passes < options.max_passes and not course.has_converged(options.tolerance):
            trial = course.next_trial(options)
            tried, totals = _improve_codes(graph, states, trial)
            if totals.objective <= course.objective:
                course.accept(trial, totals, improve_basis(trial, totals))
                states.release()
                states = tried
            else:
                course.reject(trial)
                tried.release()
            keeper.save_if_due(states, course)
            advance(f"objective {course.objective:.6g}")
    return Solution(states, course)


def _improve_codes(
    graph: Graph, states: Blocks[State], trial: Trial
) -> tuple[Blocks[State], Totals]:
    return _exchange(graph.blocks.zip(states), codes.next_pass, trial, graph.n_blocks)


def _improve_basis(trial: Trial, totals: Totals) -> np.ndarray:
    """A better basis, whose rows may have any length.

    The penalties are on the codes of a basis with rows of length 1. So a factor's graph term grows
    with its squared length, and its L1 term with its length, which (1 + length^2) / 2 bounds.
    """
    roughness, l1_terms = totals.penalties
    gram = totals.gram + np.diag(np.maximum(roughness, 0) + l1_terms / 2).astype(np.float32)
    vectors = trial.basis.T
    if trial.options.solver == "multiplicative":
        return multiplicative(vectors, totals.moments, vectors @ gram).T
    return hals(vectors, totals.moments, gram, codes.SWEEPS).T


def _keep_basis(trial: Trial, _: Totals) -> np.ndarray:
    return trial.basis


def _exchange(
    blocks: Blocks[B], step: Callable[[B, Trial], codes.Messages], trial: Trial, n_blocks: int
) -> tuple[Blocks[State], Totals]:
    states = blocks.regroup(step, codes.receive, trial, n_blocks).pin()
    return states, states.reduce(_totals, None)


def _totals(state: State, _: None) -> Totals:
    assert state.totals is not None
    return state.totals
