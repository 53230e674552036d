"""The best set of factors for one line (a row or a column), the other side being fixed.

The problem is NP-hard, but most factors are plainly in or out. Branch and bound settles the rest:
exactly if it ends within its budget, and otherwise no worse than a greedy choice.
"""

from typing import NamedTuple

import numpy as np

from sparkbmf.boolean.bits import popcount
from sparkbmf.boolean.options import Weights
from sparkbmf.jit import inner_kernel


class Line(NamedTuple):
    """A problem and the room to solve it. The caller fills the first five fields."""

    ones: np.ndarray
    zeros: np.ndarray
    word_weights: np.ndarray
    masks: np.ndarray  # factor x word
    chosen: np.ndarray  # per factor: a known answer going in, the best one coming out
    undecided: np.ndarray
    costs: np.ndarray
    trial: np.ndarray
    covers: np.ndarray  # at each depth of the search
    reach: np.ndarray  # of the factors from each depth on
    once: np.ndarray
    twice: np.ndarray

    @classmethod
    def with_room(cls, n_factors: int, n_words: int) -> "Line":
        line, factors = (n_words,), (n_factors + 1,)
        table = (n_factors + 1, n_words)
        shapes = (
            line,
            line,
            line,
            table,
            factors,
            factors,
            factors,
            factors,
            table,
            table,
            line,
            line,
        )
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))


@inner_kernel
def solve(line: Line, n_factors: int, n_words: int, weights: Weights, budget: int) -> int:
    """Improve `line.chosen`, and return the work that it took."""
    n_open = _decide_plain_factors(line, n_factors, n_words, weights)
    nodes = 0
    if n_open:
        cost = _descend(line, n_open, n_words, weights)
        nodes = _branch(line, n_open, n_words, weights, cost, budget)
    _drop_idle_factors(line, n_factors, n_words, weights)
    return (3 * n_factors + 2 * n_open * n_open + 2 * nodes) * (n_words + 8)


@inner_kernel
def _decide_plain_factors(line: Line, n_factors: int, n_words: int, weights: Weights) -> int:
    """Leaves the others in `undecided`, and the cover of those that are in as `covers[0]`."""
    cover, n_open = line.covers[0], n_factors
    for word in range(n_words):
        cover[word] = 0
    for factor in range(n_factors):
        line.undecided[factor] = factor
    while n_open:
        _overlay(line, line.undecided[:n_open], n_words)
        n_before, n_open = n_open, 0
        for at in range(n_before):
            factor = line.undecided[at]
            ones = zeros = own_ones = own_zeros = 0
            for word in range(n_words):
                fresh, weight = line.masks[factor, word] & ~cover[word], line.word_weights[word]
                own = fresh & ~line.twice[word]
                ones += weight * popcount(fresh & line.ones[word])
                zeros += weight * popcount(fresh & line.zeros[word])
                own_ones += weight * popcount(own & line.ones[word])
                own_zeros += weight * popcount(own & line.zeros[word])
            if weights.one * ones <= weights.zero * own_zeros:
                line.chosen[factor] = 0
            elif weights.one * own_ones >= weights.zero * zeros:
                line.chosen[factor] = 1
                for word in range(n_words):
                    cover[word] |= line.masks[factor, word]
            else:
                line.undecided[n_open], line.costs[n_open] = factor, zeros
                n_open += 1
        if n_open == n_before:
            break
    # The costliest first, so that the bound cuts near the root.
    for at in range(1, n_open):
        while at and line.costs[at] > line.costs[at - 1]:
            line.costs[at], line.costs[at - 1] = line.costs[at - 1], line.costs[at]
            line.undecided[at], line.undecided[at - 1] = line.undecided[at - 1], line.undecided[at]
            at -= 1
    return n_open


@inner_kernel
def _overlay(line: Line, factors: np.ndarray, n_words: int) -> None:
    """Find the bits that `factors` cover at least once, and at least twice."""
    for word in range(n_words):
        line.once[word] = line.twice[word] = 0
    for factor in factors:
        for word in range(n_words):
            line.twice[word] |= line.once[word] & line.masks[factor, word]
            line.once[word] |= line.masks[factor, word]


@inner_kernel
def _gain(
    line: Line, factor: int, covered: np.ndarray, base: np.ndarray, n_words: int, weights: Weights
) -> int:
    gain = 0
    for word in range(n_words):
        fresh = line.masks[factor, word] & ~(covered[word] | base[word])
        ones, zeros = popcount(fresh & line.ones[word]), popcount(fresh & line.zeros[word])
        gain += line.word_weights[word] * (weights.one * ones - weights.zero * zeros)
    return gain


@inner_kernel
def _cost(
    line: Line, covered: np.ndarray, hoped: np.ndarray, n_words: int, weights: Weights
) -> int:
    """The cost of `covered`, if the ones in `hoped` came for free."""
    cost = 0
    for word in range(n_words):
        missed = popcount(line.ones[word] & ~(covered[word] | hoped[word]))
        wrong = popcount(line.zeros[word] & covered[word])
        cost += line.word_weights[word] * (weights.one * missed + weights.zero * wrong)
    return cost


@inner_kernel
def _descend(line: Line, n_open: int, n_words: int, weights: Weights) -> int:
    """Make the best single change to the undecided factors while one helps. Returns the cost."""
    base = line.covers[0]
    while True:
        n_chosen = 0
        for factor in line.undecided[:n_open]:
            line.trial[n_chosen] = factor
            n_chosen += line.chosen[factor]
        _overlay(line, line.trial[:n_chosen], n_words)
        best, best_gain = -1, 0
        for factor in line.undecided[:n_open]:
            if line.chosen[factor]:
                gain = -_gain(line, factor, line.twice, base, n_words, weights)
            else:
                gain = _gain(line, factor, line.once, base, n_words, weights)
            if gain > best_gain:
                best, best_gain = factor, gain
        if best < 0:
            for word in range(n_words):
                line.once[word] |= base[word]
            return _cost(line, line.once, line.once, n_words, weights)
        line.chosen[best] ^= 1


@inner_kernel
def _branch(line: Line, n_open: int, n_words: int, weights: Weights, best: int, budget: int) -> int:
    """Depth first, leaving each factor out before taking it. Returns the nodes visited."""
    for word in range(n_words):
        line.reach[n_open, word] = 0
    for depth in range(n_open - 1, -1, -1):
        for word in range(n_words):
            line.reach[depth, word] = (
                line.reach[depth + 1, word] | line.masks[line.undecided[depth], word]
            )
    depth = nodes = 0
    line.trial[0] = -1
    while depth >= 0 and nodes < budget:
        line.trial[depth] += 1
        if line.trial[depth] > 1:
            depth -= 1
            continue
        nodes += 1
        factor, taken, news = line.undecided[depth], -line.trial[depth], 0
        for word in range(n_words):
            news |= line.masks[factor, word] & line.ones[word] & ~line.covers[depth, word]
            line.covers[depth + 1, word] = line.covers[depth, word] | (
                line.masks[factor, word] & taken
            )
        if taken and not news:
            continue
        bound = _cost(line, line.covers[depth + 1], line.reach[depth + 1], n_words, weights)
        if bound < best and depth + 1 < n_open:
            depth += 1
            line.trial[depth] = -1
        elif bound < best:
            best = bound
            for at in range(n_open):
                line.chosen[line.undecided[at]] = line.trial[at]
    return nodes


@inner_kernel
def _drop_idle_factors(line: Line, n_factors: int, n_words: int, weights: Weights) -> None:
    """A line keeps no factor that it does as well without."""
    n_chosen = 0
    for factor in range(n_factors):
        line.trial[n_chosen] = factor
        n_chosen += line.chosen[factor]
    _overlay(line, line.trial[:n_chosen], n_words)
    for at in range(n_chosen - 1, -1, -1):
        if _gain(line, line.trial[at], line.twice, line.twice, n_words, weights) <= 0:
            line.chosen[line.trial[at]] = 0
            n_chosen -= 1
            line.trial[at] = line.trial[n_chosen]
            _overlay(line, line.trial[:n_chosen], n_words)
