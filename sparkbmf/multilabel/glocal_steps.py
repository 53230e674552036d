"""GLOCAL's objective and the driver's steps, all from the blocks' sums. No step can raise it.

In U and in W the objective is a quadratic, x'Hx - 2 x'g plus a constant. So is it in Z, with g = 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparkbmf.multilabel.glocal_model import GlocalModel
from sparkbmf.multilabel.glocal_rows import FeatureGrams, Sums

Operator = Callable[[np.ndarray], np.ndarray]

_LAPLACIAN_STEPS = 10
_MOST_GRADIENT_STEPS = 20
_MOST_PASSES = 3  # for W in one round, where each step is a pass
_TOLERANCE = 1e-5  # of the residual, relative to g


class Quadratic(NamedTuple):
    H: Operator
    g: np.ndarray

    def lower(self, x: np.ndarray, precondition: Operator, most_steps: int) -> np.ndarray:
        """Conjugate gradients from `x`. Each step lowers the quadratic."""
        residual = self.g - self.H(x)
        direction, last_size = np.zeros_like(x), 1.0
        for _ in range(most_steps):
            if np.linalg.norm(residual) <= _TOLERANCE * np.linalg.norm(self.g):
                break
            guess = precondition(residual)
            size = float(np.vdot(residual, guess))
            direction = guess + size / last_size * direction
            change = self.H(direction)
            length = size / np.vdot(direction, change)
            x, residual, last_size = x + length * direction, residual - length * change, size
        return x


def objective(model: GlocalModel, sums: Sums) -> float:
    """At the model for which `sums` were taken, and its best V."""
    W, (a, rv, _, rw, rb, *_) = model.W, model.penalties
    labels, Ub = in_labels(model, sums), np.column_stack([model.U, model.b])
    with_labels = np.vdot(Ub, labels.H(Ub) - 2 * labels.g) + sums.n_known + rb * model.n_labels
    V_to_XW = sums.V_squared - 2 * np.vdot(W, sums.X_V) + sums.XW_XW.sum(axis=0).trace()
    return float(with_labels + a * V_to_XW + rv * sums.V_squared + rw * np.vdot(W, W))


def in_laplacians(model: GlocalModel, sums: Sums) -> Quadratic:
    U, spreads = model.U, _spreads(model, sums)
    return Quadratic(lambda Z: U @ (spreads @ (U.T @ Z)), np.zeros_like(model.Z))


def in_labels(model: GlocalModel, sums: Sums) -> Quadratic:
    """In U with b as its last column."""
    Z, spreads, systems = model.Z, _spreads(model, sums), _label_systems(model, sums)

    def H(Ub: np.ndarray) -> np.ndarray:
        product = _each_times(systems, Ub)
        product[:, :-1] += (Z @ (Z.mT @ Ub[:, :-1] @ spreads)).sum(axis=0)
        return product

    g = sums.JY_V1.copy()
    g[:, -1] -= model.penalties.rb
    return Quadratic(H, g)


def in_weights(model: GlocalModel, sums: Sums, grams: FeatureGrams) -> Quadratic:
    a, _, _, rw, _, cg, cl = model.penalties
    UZ = model.U.T @ model.Z
    local = UZ @ UZ.mT
    mixers = a * np.eye(len(local[0])) + cl * local + cg * np.tensordot(model.shares, local, 1)
    return Quadratic(lambda W: grams.times(W, mixers) + rw * W, a * sums.X_V)


def lower_laplacians(model: GlocalModel, sums: Sums) -> GlocalModel:
    """Projected gradient steps, of the length that can only lower a quadratic."""
    H, Z = in_laplacians(model, sums).H, model.Z
    curvature = np.abs(np.linalg.eigvals(_spreads(model, sums) @ (model.U.T @ model.U))).max(axis=1)
    rates = np.divide(0.99, curvature, out=np.zeros_like(curvature), where=curvature > 0)
    for _ in range(_LAPLACIAN_STEPS if rates.any() else 0):
        Z = Z - rates[:, None, None] * H(Z)
        Z /= np.linalg.norm(Z, axis=2, keepdims=True)
    return model._replace(Z=Z)


def lower_labels(model: GlocalModel, sums: Sums) -> GlocalModel:
    inverses = np.linalg.inv(_label_systems(model, sums))
    Ub = np.column_stack([model.U, model.b])
    Ub = in_labels(model, sums).lower(Ub, lambda R: _each_times(inverses, R), _MOST_GRADIENT_STEPS)
    return model._replace(U=Ub[:, :-1].copy(), b=Ub[:, -1].copy())


def lower_weights(model: GlocalModel, sums: Sums, grams: FeatureGrams) -> GlocalModel:
    precondition = grams.preconditioner(model.penalties.rw / model.penalties.a)
    most_steps = _MOST_GRADIENT_STEPS if grams.are_held else _MOST_PASSES
    return model._replace(W=in_weights(model, sums, grams).lower(model.W, precondition, most_steps))


def _spreads(model: GlocalModel, sums: Sums) -> np.ndarray:
    """For each group the matrix S that makes its two Laplacian terms trace(Z' U S U' Z)."""
    overall = model.shares[:, None, None] * sums.XW_XW.sum(axis=0)
    return model.penalties.cg * overall + model.penalties.cl * sums.XW_XW


def _label_systems(model: GlocalModel, sums: Sums) -> np.ndarray:
    """What each label's row of (U, b) would solve without the Laplacians."""
    rank, penalties = model.U.shape[1], model.penalties
    return sums.V1_V1 + np.diag([penalties.ru] * rank + [penalties.rb])


def _each_times(matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row times its own symmetric matrix, or all times the only one."""
    return rows @ matrices[0] if len(matrices) == 1 else (matrices @ rows[..., None])[..., 0]
