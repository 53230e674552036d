"""When a factorization is finished."""

import math
from typing import NamedTuple


class Goal(NamedTuple):
    rank: int
    ones: float = math.inf  # that are enough to cover

    @classmethod
    def of(cls, rank: int, coverage: float | None, n_ones: int) -> "Goal":
        # Rounded first: 0.07 * 100 is a little above 7.
        return cls(rank, math.inf if coverage is None else math.ceil(round(coverage * n_ones, 6)))

    def is_met(self, rank: int, covered: int) -> bool:
        return rank >= self.rank or covered >= self.ones

    def merit(self, rank: int, covered: int, gain: int) -> tuple[float, int]:
        """Orders answers: the fewest factors that cover enough, and then the largest gain."""
        return -rank if covered >= self.ones else -math.inf, gain
