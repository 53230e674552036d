"""A block's half of a pass: improve its rows' codes, and tell the linked rows and the driver."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparkbmf.blocks.products import times
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.placement import Block, Pull
from sparkbmf.nmf.rows import Rows
from sparkbmf.nmf.updates import hals, multiplicative

FLOOR = 0.01  # below this residual the L2,1 loss is a parabola; a typical row has length 1
SWEEPS = 3
_SWEEPS_FROM_ZERO = 10
_TRANSFORM_ROUNDS, _TRANSFORM_SWEEPS = 8, 16


class Trial(NamedTuple):
    """What the driver sends for a pass."""

    options: NmfOptions
    basis: np.ndarray  # rows of length 1
    stretch: np.ndarray  # for each factor, what its last codes gain as its vector goes to length 1
    momentum: float = 0.0


class Totals(NamedTuple):
    """Sums over rows. X is the data, S the codes, and W the rows' weights."""

    loss: float
    squared_error: float
    energy: float  # of X
    penalties: np.ndarray  # for each factor: its graph term, and its L1 term
    usage: np.ndarray  # for each factor: its squared codes
    moments: np.ndarray  # X' W S
    gram: np.ndarray  # S' W S

    @property
    def objective(self) -> float:
        return float(self.loss + self.penalties.sum())


class State(NamedTuple):
    """A block after a pass. `pull` is each row's weighted sum of its neighbours' codes."""

    number: int
    weights: np.ndarray
    codes: np.ndarray
    earlier_codes: np.ndarray
    pull: np.ndarray | None = None
    earlier_pull: np.ndarray | None = None
    totals: Totals | None = None


Messages = Iterator[tuple[int, State | Pull]]


def first_pass(block: Block, trial: Trial) -> Messages:
    """Codes without the graphs, which have nothing to pull towards yet."""
    products, gram = times(block.rows.values, trial.basis.T), trial.basis @ trial.basis.T
    codes = hals(np.zeros_like(products), products, gram, _SWEEPS_FROM_ZERO)
    if trial.options.solver == "multiplicative":  # which never leaves a zero
        codes += np.sqrt(block.rows.energies)[:, None] * np.float32(0.1 / max(len(gram), 1))
    return _report(block, trial, codes, products, codes, None)


def next_pass(pair: tuple[Block, State | None], trial: Trial) -> Messages:
    (_, rows, links), state = pair
    assert state is not None
    products, gram = times(rows.values, trial.basis.T), trial.basis @ trial.basis.T
    last = state.codes * trial.stretch
    last_pull = None if state.pull is None else state.pull * trial.stretch
    weights, half_l1 = state.weights[:, None], trial.options.l1 / 2

    if trial.options.solver == "multiplicative":
        gain, cost = weights * products, weights * (last @ gram) + half_l1
        if links:
            gain, cost = gain + last_pull, cost + links.degrees[:, None] * last
        codes = multiplicative(last, gain, cost)
    else:
        start = _ahead(last, state.earlier_codes, trial.momentum)
        target, ridge = products - half_l1 / weights if half_l1 else products, None
        if links:
            # L <= 2 D bounds the graph term by one in which the rows are independent.
            pull = _ahead(last_pull, state.earlier_pull, trial.momentum)
            target = target + (links.degrees[:, None] * start + pull) / weights
            ridge = 2 * links.degrees / state.weights
        codes = hals(start, target, gram, SWEEPS, ridge)
    return _report(pair[0], trial, codes, products, last, last_pull)


def receive(messages: list[State | Pull], _: object) -> State:
    """Add up the pulls, and with them complete the graph term, trace(S' D S - S' A S)."""
    (state,) = (message for message in messages if isinstance(message, State))
    if state.pull is None or state.totals is None:
        return state
    for message in messages:
        if isinstance(message, Pull):
            state.pull[message.positions] += message.sums
    state.totals.penalties[0] -= _column_dots(state.codes, state.pull)
    return state if state.earlier_pull is not None else state._replace(earlier_pull=state.pull)


def best_codes(rows: Rows, basis: np.ndarray, options: NmfOptions) -> np.ndarray:
    """The codes of rows that have no links: each depends on its own row alone."""
    products, gram = times(rows.values, basis.T), basis @ basis.T
    codes, target = np.zeros_like(products), products
    for _ in range(_TRANSFORM_ROUNDS):
        codes = hals(codes, target, gram, _TRANSFORM_SWEEPS)
        if options.l1:
            weights = _loss(squared_errors(rows, codes, products, gram), options)[1]
            target = products - options.l1 / 2 / weights[:, None]
    return codes


def squared_errors(
    rows: Rows, codes: np.ndarray, products: np.ndarray, gram: np.ndarray
) -> np.ndarray:
    """|x - s H|^2 for each row, from X H' and H H'."""
    slopes = codes @ gram
    slopes -= 2 * products
    return np.maximum(rows.energies + np.einsum("ij,ij->i", codes, slopes), 0)


def _loss(errors: np.ndarray, options: NmfOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each row's loss, and the weight of the squared error that bounds it and touches it here."""
    if options.loss == "squared":
        return errors, np.ones_like(errors)
    lengths = np.maximum(np.sqrt(errors), FLOOR)
    return (errors / lengths + lengths) / 2, 0.5 / lengths


def _report(
    block: Block,
    trial: Trial,
    codes: np.ndarray,
    products: np.ndarray,
    earlier_codes: np.ndarray,
    earlier_pull: np.ndarray | None,
) -> Messages:
    number, rows, links = block
    errors = squared_errors(rows, codes, products, trial.basis @ trial.basis.T)
    losses, weights = _loss(errors, trial.options)
    weighted = codes * weights[:, None] if trial.options.loss == "l21" else codes
    penalties, pull = np.zeros((2, codes.shape[1])), None
    if trial.options.l1:
        penalties[1] = trial.options.l1 * codes.sum(axis=0, dtype=np.float64)
    if links:
        penalties[0] = _column_dots(codes, links.degrees[:, None] * codes)
        pull = np.zeros_like(codes)
        yield from links.pulls(codes)
    loss, error, energy = (
        float(part.sum(dtype=np.float64)) for part in (losses, errors, rows.energies)
    )
    usage, moments = np.einsum("ij,ij->j", codes, codes), rows.values.T @ weighted
    totals = Totals(loss, error, energy, penalties, usage, moments, codes.T @ weighted)
    yield number, State(number, weights, codes, earlier_codes, pull, earlier_pull, totals)


def _ahead(last: Any, earlier: Any, momentum: float) -> np.ndarray:
    return last + momentum * (last - earlier) if momentum else last


def _column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left * right).sum(axis=0, dtype=np.float64)
