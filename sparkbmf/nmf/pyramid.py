"""The Gaussian pyramid (Burt and Adelson, 1983): blur, then keep every second pixel."""

from functools import cache

import numpy as np
from scipy import sparse

from sparkbmf.blocks.features import Matrix
from sparkbmf.errors import InputError

_TAPS = np.array([1, 4, 6, 4, 1]) / 16


def shrink(images: Matrix, size: tuple[int, int], levels: int) -> Matrix:
    """Images of this (height, width), one per row, `levels` steps up the pyramid."""
    if images.shape[1] != size[0] * size[1]:
        raise InputError(
            f"image_shape {size[0]}x{size[1]} has {size[0] * size[1]} pixels, but the rows have "
            f"{images.shape[1]} features: correct it"
        )
    return images @ _operator(size, levels).T if levels else images


def shrunk_size(size: tuple[int, int], levels: int) -> list[int]:
    return [-(-side // 2**levels) for side in size]


@cache
def _operator(size: tuple[int, int], levels: int) -> sparse.csr_array:
    return sparse.kron(*(_halving(side, levels) for side in size), format="csr").astype(np.float32)


def _halving(side: int, levels: int) -> sparse.csr_array:
    if levels == 0:
        return sparse.eye_array(side, format="csr")
    centres = np.arange(0, side, 2)
    pixels = np.clip(centres[:, None] + np.arange(-2, 3), 0, side - 1)  # the border repeats
    lines = np.repeat(np.arange(len(centres)), len(_TAPS))
    weights = np.tile(_TAPS, len(centres))
    once = sparse.csr_array((weights, (lines, pixels.ravel())), (len(centres), side))
    return _halving(len(centres), levels - 1) @ once
