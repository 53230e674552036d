"""ASSO (Miettinen, Mielikäinen, Gionis, Das, Mannila: The Discrete Basis Problem, 2008).

Candidate i is the set of columns whose association with column i is above tau. A row uses a
candidate when it gains from it. Each round takes the candidate that gains most over all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.asso_gains import Scorer, index_candidates
from sparkbmf.boolean.asso_rows import gaining_rows
from sparkbmf.boolean.association import associations
from sparkbmf.boolean.cover import Cover
from sparkbmf.boolean.goal import Goal
from sparkbmf.boolean.options import Weights
from sparkbmf.boolean.rule import Rule
from sparkbmf.boolean.weighted import WeightedRows, distinct
from sparkbmf.engine.base import Blocks
from sparkbmf.engine.checkpoint import NO_CHECKPOINT, Checkpoint
from sparkbmf.progress import progress

TAU_GRID = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass
class Run:
    """The greedy choice among the candidates of one tau."""

    tau: float
    candidates: Csr
    picks: list[int] = field(default_factory=list)
    gain: int = 0
    covered: int = 0
    gains: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.gains = np.zeros(self.candidates.n_sets, np.int64)


def asso(
    blocks: Blocks[WeightedRows],
    column_ones: np.ndarray,
    taus: Sequence[float],
    weights: Weights,
    goal: Goal,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    smallest: int = 1,
) -> "AssoRule":
    """The best run over `taus`. The runs share the counts, and each pass serves them all."""
    strengths = associations(blocks, column_ones, min(taus))
    runs = [Run(tau, _candidates(strengths, tau, smallest)) for tau in taus]
    del strengths
    _resume(runs, checkpoint)
    indexes = [index_candidates(run.candidates, column_ones) for run in runs]
    scorers = blocks.map(_scorers, (indexes, weights))

    going = dict(enumerate(runs))
    _update(scorers, going, afresh=True)
    with progress("ASSO", goal.rank) as advance:
        while going := {at: run for at, run in going.items() if _goes_on(run, goal)}:
            for run in going.values():
                best = int(run.gains.argmax())  # the first, so the lowest column, on a tie
                run.picks.append(best)
                run.gain += int(run.gains[best])
            _update(scorers, going)
            if checkpoint.due():
                checkpoint.save("asso", {str(run.tau): [run.gain, *run.picks] for run in runs})
            advance()
    scorers.release()
    kept = max(runs, key=lambda run: goal.merit(len(run.picks), run.covered, run.gain))
    return AssoRule(kept.candidates.take(np.array(kept.picks, np.int64)), weights, kept.tau)


def _candidates(strengths: sparse.csr_array, tau: float, smallest: int) -> Csr:
    """Equal candidates are scored once, under their lowest column."""
    candidates = Csr.from_scipy(strengths).keep(strengths.data > tau)
    first = np.sort(distinct(strengths.shape[1], candidates)[0])
    return candidates.take(first[candidates.lengths[first] >= smallest])


def _goes_on(run: Run, goal: Goal) -> bool:
    return not goal.is_met(len(run.picks), run.covered) and run.gains.max(initial=0) > 0


def _update(scorers: Blocks[list[Scorer]], runs: dict[int, Run], afresh: bool = False) -> None:
    """One pass: the gains from nothing, or else what each run's last pick changed in them."""
    if runs:
        answers = scorers.reduce(_score, ({at: run.picks for at, run in runs.items()}, afresh))
        for at, (covered, changes) in answers.items():
            runs[at].covered = covered
            runs[at].gains[changes.indices] += changes.data


def _resume(runs: list[Run], checkpoint: Checkpoint) -> None:
    if saved := checkpoint.load("asso"):
        for run in runs:
            run.gain, *run.picks = saved[str(run.tau)].tolist()


def _scorers(rows: WeightedRows, shared: tuple[list, Weights]) -> list[Scorer]:
    indexes, weights = shared
    return [Scorer(rows, index, weights) for index in indexes]


def _score(scorers: list[Scorer], asked: tuple[dict[int, list[int]], bool]) -> dict[int, tuple]:
    picks, afresh = asked
    return {at: scorers[at].score(picks[at], afresh) for at in picks}


@dataclass(eq=False)
class AssoRule(Rule):
    """Rows take the patterns in order, each where it gains."""

    tau: float

    def first(self, rank: int) -> "AssoRule":
        return AssoRule(self.patterns.slice(0, rank), self.weights, self.tau)

    def _decide(self, block: RowBlock) -> Csr:
        rows, cover = WeightedRows.of(block), Cover(block.unknown, block.n_cols)
        for pattern in self.patterns.sets():
            cover.add(gaining_rows(rows, cover, pattern, self.weights)[0], pattern)
        return cover.row_factors()
