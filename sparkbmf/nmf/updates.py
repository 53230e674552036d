"""The two update rules, for codes and basis alike.

Both lower, for each line z of `unknowns` and over z >= 0,

    z gram z' + ridge |z|^2 - 2 z . target
"""

import numpy as np

from sparkbmf.jit import kernel

_TILE = 128  # lines that are swept side by side, in vector registers and the L1 cache
_NEGLIGIBLE = 1e-15  # below this, products turn subnormal and slow the processor down


def hals(
    unknowns: np.ndarray,
    target: np.ndarray,
    gram: np.ndarray,
    sweeps: int,
    ridge: np.ndarray | None = None,
) -> np.ndarray:
    """Hierarchical alternating least squares: each factor in turn takes its best value."""
    ridge = np.zeros(len(unknowns), np.float32) if ridge is None else ridge
    parts = (np.require(part, np.float32, ["C", "W"]) for part in (unknowns, target, gram, ridge))
    unknowns, target, gram, ridge = parts
    return _sweep(unknowns, target, gram, ridge, sweeps)


def multiplicative(unknowns: np.ndarray, gain: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Lee and Seung's step, for a gradient of `cost - gain` with both parts non-negative."""
    updated = unknowns * gain / np.maximum(cost, _NEGLIGIBLE)
    return updated * (updated >= _NEGLIGIBLE)


@kernel(fastmath=True)
def _sweep(
    unknowns: np.ndarray, target: np.ndarray, gram: np.ndarray, ridge: np.ndarray, sweeps: int
) -> np.ndarray:
    n_lines, rank = unknowns.shape
    padded = -(-rank // 4) * 4
    others = np.zeros((rank, padded), np.float32)
    for factor in range(rank):
        for other in range(rank):
            others[factor, other] = gram[factor, other] if other != factor else 0
    result = np.empty_like(unknowns)
    tile, wanted = np.zeros((padded, _TILE), np.float32), np.zeros((rank, _TILE), np.float32)
    rest = np.zeros(_TILE, np.float32)

    for start in range(0, n_lines, _TILE):
        size = min(_TILE, n_lines - start)
        ridges = ridge[start : start + size]
        for line in range(size):
            for factor in range(rank):
                tile[factor, line] = unknowns[start + line, factor]
                wanted[factor, line] = target[start + line, factor]
        for _ in range(sweeps):
            for factor in range(rank):
                own = gram[factor, factor]
                if own <= _NEGLIGIBLE:
                    continue
                for line in range(_TILE):
                    rest[line] = wanted[factor, line]
                for at in range(0, padded, 4):  # four at a time: stores are the bottleneck
                    a, b = others[factor, at], others[factor, at + 1]
                    c, d = others[factor, at + 2], others[factor, at + 3]
                    for line in range(_TILE):
                        first = a * tile[at, line] + b * tile[at + 1, line]
                        rest[line] -= first + c * tile[at + 2, line] + d * tile[at + 3, line]
                for line in range(size):
                    tile[factor, line] = max(rest[line], np.float32(0)) / (own + ridges[line])
        for line in range(size):
            for factor in range(rank):
                result[start + line, factor] = tile[factor, line]
    return result
