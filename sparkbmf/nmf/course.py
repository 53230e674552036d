"""What the driver remembers between passes: the basis, the momentum and the objective."""

import math
from dataclasses import dataclass, field

import numpy as np

from sparkbmf.nmf.codes import Totals, Trial
from sparkbmf.nmf.options import NmfOptions

_WINDOW = 5  # passes over which the gain is averaged, since one that is dropped gains nothing


@dataclass(eq=False)
class Course:
    basis: np.ndarray  # that the kept codes were fitted to
    better: np.ndarray  # the basis fitted to them in turn
    earlier: np.ndarray  # `better`, one kept pass ago
    stretch: np.ndarray  # the lengths that the rows of `better` had before they were scaled to 1
    usage: np.ndarray
    relative_error: float = 1.0
    objectives: list[float] = field(default_factory=list)  # after each pass
    momentum: float = 0.5
    most_momentum: float = 1.0
    plain_next: bool = True
    stalled: bool = False  # only rounding is left

    @classmethod
    def starting_at(cls, basis: np.ndarray) -> "Course":
        ones = np.ones(len(basis), np.float32)
        return cls(basis, basis, basis, ones, ones)

    @property
    def n_passes(self) -> int:
        return len(self.objectives)

    @property
    def objective(self) -> float:
        return self.objectives[-1] if self.objectives else math.inf

    def has_converged(self, tolerance: float) -> bool:
        if self.stalled or not len(self.basis) or self.objective <= 0:
            return True
        before = self.objectives[-1 - _WINDOW] if self.n_passes > _WINDOW else math.inf
        return before - self.objective < _WINDOW * tolerance * self.objective

    def next_trial(self, options: NmfOptions) -> Trial:
        if self.plain_next or options.solver != "hals":
            return Trial(options, self.better, self.stretch)
        ahead = np.maximum(self.better + self.momentum * (self.better - self.earlier), 0)
        return Trial(options, _at_unit_length(ahead, self.better)[0], self.stretch, self.momentum)

    def accept(self, trial: Trial, totals: Totals, better: np.ndarray) -> None:
        self.plain_next = not self.objectives
        self.objectives.append(totals.objective)
        self.relative_error = math.sqrt(totals.squared_error / (totals.energy or 1))
        self.basis, self.earlier, self.usage = trial.basis, self.better, totals.usage
        self.better, self.stretch = _at_unit_length(better, trial.basis)
        if not self.plain_next:
            self.momentum = min(self.most_momentum, 1.1 * self.momentum)
            self.most_momentum = min(1.0, 1.02 * self.most_momentum)

    def reject(self, trial: Trial) -> None:
        self.objectives.append(self.objective)
        self.plain_next, self.stalled = True, not trial.momentum
        self.most_momentum, self.momentum = self.momentum, self.momentum / 1.5


def _at_unit_length(basis: np.ndarray, fallback: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows at length 1, and their lengths. One that vanished keeps its old direction."""
    lengths = np.sqrt(np.einsum("ij,ij->i", basis, basis))
    alive = lengths > 1e-10
    scaled = basis / np.where(alive, lengths, 1)[:, None]
    scaled[~alive] = fallback[~alive]
    return scaled, lengths * alive
