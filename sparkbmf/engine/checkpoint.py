"""Where a method keeps the state from which a killed run goes on."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Checkpoint:
    """Named sets of arrays. This base keeps nothing; a job's checkpoint keeps them in its folder.

    A method that resumes from what it saved must reach the result of an unbroken run.
    """

    folder: str | None = None  # for state that is too large for the driver; executors can reach it

    def load(self, name: str) -> dict[str, np.ndarray] | None:
        return None

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        pass

    def due(self) -> bool:
        """Whether enough work has passed since the last save to be worth another."""
        return False


NO_CHECKPOINT = Checkpoint()
