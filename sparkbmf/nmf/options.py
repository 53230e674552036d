"""The options that choose a member of the family."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from sparkbmf.errors import InputError
from sparkbmf.options import Seeded, at_least, between, option

GRAPHS = ("neighbour", "heat", "sparse", "lowrank", "edges")
DEFAULT_GRAPHS = "neighbour,heat,sparse"


@dataclass(eq=False, repr=False)
class NmfOptions(Seeded):
    rank: int = option(10, "Number of factors.", between(1, 2000))
    loss: Literal["l21", "squared"] = option("l21", "l21 resists corrupted rows.")
    graphs: str | None = option(
        None,
        f"'none', or some of {', '.join(GRAPHS)}, with optional weights as in heat:3,sparse:1 "
        f"[{DEFAULT_GRAPHS}; edges if an edge table is given].",
    )
    alpha: float = option(1.0, "How strongly the graphs pull codes together.", between(0, 1e6))
    l1: float = option(0.0, "Penalty on the sum of the codes.", between(0, 1e6))
    neighbours: int = option(5, "Nearest rows that each row is linked to.", between(1, 100))
    overlap: int = option(8, "For large data: more finds more true neighbours.", between(1, 256))
    scaling: Literal["unit", "none"] = option("unit", "unit gives all rows the same weight.")
    image_shape: str | None = option(None, "HEIGHTxWIDTH, if rows are images, line by line.")
    pyramid: int = option(0, "Times to blur and halve the images first.", between(0, 16))
    solver: Literal["hals", "multiplicative"] = option("hals", "The update rule.")
    max_passes: int = option(200, "Most passes over the data.", at_least(1))
    tolerance: float = option(
        3e-5, "Stop when a pass gains less than this share of the objective.", between(0, 1)
    )

    def check_together(self) -> None:
        self.graph_weights()
        if self.image_size() is None and self.pyramid:
            raise InputError("pyramid needs the images' size: give image_shape, such as 32x32")

    def graph_weights(self) -> dict[str, float]:
        """The mu of each graph in use. They sum to 1."""
        listed = DEFAULT_GRAPHS if self.graphs is None else self.graphs
        weights: dict[str, float] = {}
        for entry in [] if listed == "none" else listed.split(","):
            name, colon, weight = (word.strip() for word in entry.partition(":"))
            name = name.replace("neighbor", "neighbour")
            if name not in GRAPHS or name in weights:
                raise InputError(
                    f"graphs must be 'none' or name some of {', '.join(GRAPHS)}, each once, "
                    f"not {listed!r}"
                )
            weights[name] = _weight(name, weight) if colon else 1.0
        total = sum(weights.values())
        return {name: weight / total for name, weight in weights.items() if weight and self.alpha}

    def image_size(self) -> tuple[int, int] | None:
        if self.image_shape is None:
            return None
        if match := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", self.image_shape):
            return int(match[1]), int(match[2])
        raise InputError(f"image_shape must be like 32x32, not {self.image_shape!r}")


def _weight(name: str, text: str) -> float:
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"the weight of the {name} graph must be 0 or more, not {text!r}")
    return weight
