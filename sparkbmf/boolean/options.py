"""The options of Boolean factorization."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from sparkbmf.errors import InputError
from sparkbmf.options import FRACTION, POSITIVE, Seeded, between, option

MOST_FACTORS = 10_000
MOST_CHOSEN_FACTORS = 1_000  # where the data decides the rank
_FINEST_RATIO = 1_000


class Weights(NamedTuple):
    """What covering a one earns and covering a zero costs. Integers, so that sums are exact."""

    one: int
    zero: int


@dataclass(eq=False, repr=False)
class BooleanOptions(Seeded):
    rank: int | Literal["auto"] | None = option(
        None, "Most factors, or auto for the shortest description.", between(1, MOST_FACTORS)
    )
    method: Literal["search", "asso", "mebf"] = option("search", "How patterns are found.")
    tau: float | None = option(
        None, "ASSO's association threshold [best of a grid], or MEBF's t [0.85].", between(0, 1)
    )
    effort: Literal["low", "normal", "high"] = option("normal", "How long the search goes on.")
    coverage: float | None = option(
        None, "Stop once this share of the ones is covered [0.99 for MEBF].", FRACTION
    )
    one_weight: float = option(1.0, "Cost of a one that is left uncovered.", POSITIVE)
    zero_weight: float = option(1.0, "Cost of a zero that is covered.", POSITIVE)
    ties: int = option(32, "MEBF: most median seeds a side.", between(1, 1024))

    def check_together(self) -> None:
        if self.rank is None and self.coverage is None:
            raise InputError("give a rank (a number, or auto) or a coverage")
        if self.rank == "auto" and self.coverage is not None:
            raise InputError("rank auto and coverage both choose the rank: give one of them")
        if self.tau is not None and self.method == "search":
            raise InputError("tau belongs to the methods asso and mebf: choose one, or drop tau")
        if self.tau == 1 and self.method == "asso":
            raise InputError("tau must be below 1 for ASSO: no association is above 1")
        if not 1 / _FINEST_RATIO <= self.one_weight / self.zero_weight <= _FINEST_RATIO:
            raise InputError(
                f"one_weight and zero_weight must be within {_FINEST_RATIO}x of each other"
            )

    @property
    def weights(self) -> Weights:
        low, high = sorted((self.one_weight, self.zero_weight))
        ratio = Fraction(low / high).limit_denominator(_FINEST_RATIO)
        pair = ratio.numerator, ratio.denominator
        return Weights(*(pair if self.one_weight == low else reversed(pair)))

    @property
    def most_factors(self) -> int:
        return self.rank if isinstance(self.rank, int) else MOST_CHOSEN_FACTORS

    @property
    def wanted_coverage(self) -> float | None:
        return self.coverage or (0.99 if self.method == "mebf" else None)
