"""One walk of the local search: destroy a few factors, repair, polish, and accept or go back."""

import numpy as np

from sparkbmf.boolean.references import by_address
from sparkbmf.boolean.search.chance import below, entrants, neediest, seed
from sparkbmf.boolean.search.moves import (
    DRAFT,
    GAIN,
    MOST_GAIN,
    SPARE,
    TRIAL,
    WORK,
    Game,
    Side,
    copy,
    equal,
    grow,
    lift,
    overlap,
    place,
    redraw,
    resolve,
    respond,
)
from sparkbmf.jit import inner_kernel, lean_kernel

_MOST_DESTROYED = 4
_SEEDS_TO_START, _SEEDS_TO_REPAIR = 6, 2


@lean_kernel
def play(game: Game, tolerance: float, patience: int, work: float) -> int:
    """Settle the position, fill its vacant factors and walk on from there. Returns the best gain.

    The best position is left in the sides' `members`.
    """
    game_at = by_address(game)
    redraw(game_at)
    _settle(game_at)
    for factor in range(len(game.stale)):
        if _is_vacant(game_at, factor):
            lift(game_at, factor)
            _add_factor(game_at, factor, _SEEDS_TO_START, True)
    _polish(game_at)
    _settle(game_at)
    if patience and game.totals[GAIN] < game.totals[MOST_GAIN]:
        _walk(game_at, tolerance, patience, game.totals[WORK] + work)
        _go_back(game_at, game.rows.best, game.columns.best)
        _settle(game_at)
    return game.totals[GAIN]


@inner_kernel
def _walk(game: Game, tolerance: float, patience: int, most_work: float) -> None:
    """A step may lose a little against the best so far: `tolerance` times the error or the gain.

    The walk ends after `patience` steps that find nothing better, or at `most_work`.
    """
    rank, totals = len(game.stale), game.totals
    best = accepted = totals[GAIN]
    _remember(game, True)
    idle = rows_due = columns_due = 0
    while idle < patience and totals[WORK] < most_work and best < totals[MOST_GAIN]:
        idle += 1
        if below(game, 4):
            _destroy(game, 1 + below(game, 1 + below(game, min(rank, _MOST_DESTROYED))))
            _repair(game)
        else:
            _nudge(game)
        _polish(game)
        slack = tolerance * min(best, totals[MOST_GAIN] - best)
        # Re-solving is dear, so it gets a fixed share of the work, spent on promising steps.
        if totals[GAIN] != accepted and totals[GAIN] >= best - 4 * slack:
            if totals[WORK] >= columns_due:
                columns_due = 2 * _resolve(game, game.columns, game.rows) + totals[WORK]
            if totals[WORK] >= rows_due:
                rows_due = 2 * _resolve(game, game.rows, game.columns) + totals[WORK]
        if totals[GAIN] >= best - slack:
            accepted = totals[GAIN]
            _remember(game, accepted > best)
            if accepted > best:
                best, idle = accepted, 0
        else:
            _go_back(game, game.rows.accepted, game.columns.accepted)


@inner_kernel
def _settle(game: Game) -> None:
    """Re-solve both sides until that stops paying."""
    before = -1
    while game.totals[GAIN] > before + (game.totals[GAIN] >> 13):
        before = game.totals[GAIN]
        _resolve(game, game.rows, game.columns)
        _resolve(game, game.columns, game.rows)


@inner_kernel
def _add_factor(game: Game, factor: int, n_seeds: int, greedy: bool) -> None:
    """Fill a vacant factor with the best of some grown seeds."""
    rows, columns, best = game.rows, game.columns, 0
    for attempt in range(n_seeds):
        seed(game, greedy and attempt == 0)
        gain = grow(game, TRIAL)
        if gain > best:
            best = gain
            copy(rows.scratch[TRIAL], rows.scratch[SPARE])
            copy(columns.scratch[TRIAL], columns.scratch[SPARE])
    if best > 0:
        place(game, factor, rows.scratch[SPARE], columns.scratch[SPARE])
        _disturb(game, factor)


@inner_kernel
def _destroy(game: Game, count: int) -> None:
    """Factors that share columns compete, so half of the time the next victim is such a one."""
    rank, members = len(game.stale), game.columns.members
    for at in range(count):
        factor = below(game, rank)
        for _ in range(rank if at and below(game, 2) else 0):
            if overlap(members[factor], game.columns.scratch[DRAFT]):
                break
            factor = (factor + 1) % rank
        _disturb(game, factor)
        lift(game, factor)


@inner_kernel
def _nudge(game: Game) -> None:
    """Push a few badly fitted columns into a factor or out of it, and let its rows react."""
    factor = below(game, len(game.stale))
    _disturb(game, factor)
    lift(game, factor)
    rows, columns = game.rows.scratch[DRAFT], game.columns.scratch[DRAFT]
    for _ in range(1 + below(game, 3)):
        line = neediest(
            game, game.columns, game.rows, entrants(game, game.columns), game.weights.zero
        )
        columns[line >> 6] ^= 1 << (line & 63)
    respond(game.rows, game.columns, columns, rows, game.weights, game.totals)
    place(game, factor, rows, columns)
    _disturb(game, factor)


@inner_kernel
def _repair(game: Game) -> None:
    rank, first = len(game.stale), True
    for factor in range(rank):
        if _is_vacant(game, factor):
            lift(game, factor)
            kind = below(game, 8) if first else 7
            if kind < 2:
                _isolate(game, factor, game.columns, game.rows)
            elif kind < 3:
                _isolate(game, factor, game.rows, game.columns)
            else:
                _add_factor(game, factor, _SEEDS_TO_REPAIR, False)
            first = False


@inner_kernel
def _isolate(game: Game, vacant: int, side: Side, other: Side) -> None:
    """Make a factor of one badly fitted line, and take that line out of all other factors."""
    line = neediest(game, side, other, entrants(game, side), game.weights.zero)
    word, bit = line >> 6, 1 << (line & 63)
    for factor in range(len(game.stale)):
        if side.members[factor, word] & bit:
            lift(game, factor)
            side.scratch[DRAFT, word] ^= bit
            place(game, factor, game.rows.scratch[DRAFT], game.columns.scratch[DRAFT])
            game.stale[factor] = 1
    for at in range(len(side.ones)):
        other.scratch[DRAFT, at] = side.ones[at, line]
    for at in range(len(other.ones)):
        side.scratch[DRAFT, at] = bit if at == word else 0
    place(game, vacant, game.rows.scratch[DRAFT], game.columns.scratch[DRAFT])
    game.stale[vacant] = 1


@inner_kernel
def _polish(game: Game) -> None:
    """Give each stale factor its best rows and columns, the others being fixed."""
    rank, changed = len(game.stale), True
    offset = below(game, rank)
    while changed:
        changed = False
        for at in range(rank):
            factor = (at + offset) % rank
            if game.stale[factor]:
                worth = lift(game, factor)
                gain = grow(game, DRAFT)
                place(game, factor, game.rows.scratch[DRAFT], game.columns.scratch[DRAFT])
                if gain > worth:
                    _disturb(game, factor)
                    changed = True
                game.stale[factor] = 0


@inner_kernel
def _resolve(game: Game, side: Side, other: Side) -> int:
    """Returns the work that it took."""
    work, gain = game.totals[WORK], game.totals[GAIN]
    resolve(game, side, other)
    if game.totals[GAIN] > gain:
        for factor in range(len(game.stale)):
            game.stale[factor] = 1
        _polish(game)
    return game.totals[WORK] - work


@inner_kernel
def _disturb(game: Game, factor: int) -> None:
    members = game.columns.members
    for other in range(len(members)):
        game.stale[other] |= overlap(members[other], members[factor])


@inner_kernel
def _is_vacant(game: Game, factor: int) -> bool:
    rows, columns = game.rows.members[factor], game.columns.members[factor]
    return not (overlap(columns, columns) and overlap(rows, rows))


@inner_kernel
def _remember(game: Game, is_best: bool) -> None:
    for side in (game.rows, game.columns):
        for factor in range(len(game.stale)):
            copy(side.members[factor], side.accepted[factor])
            if is_best:
                copy(side.members[factor], side.best[factor])


@inner_kernel
def _go_back(game: Game, rows: np.ndarray, columns: np.ndarray) -> None:
    n_changed = 0
    for factor in range(len(rows)):
        same = equal(game.columns.members[factor], columns[factor])
        game.stale[factor] = not (same and equal(game.rows.members[factor], rows[factor]))
        n_changed += game.stale[factor]
    afresh = 4 * n_changed > len(rows)
    for factor in range(len(rows)):
        if game.stale[factor] and afresh:
            copy(rows[factor], game.rows.members[factor])
            copy(columns[factor], game.columns.members[factor])
        elif game.stale[factor]:
            lift(game, factor)
            place(game, factor, rows[factor], columns[factor])
        game.stale[factor] = 0
    if afresh:
        redraw(game)
