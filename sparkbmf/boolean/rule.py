"""How a row's factors follow from the patterns, so that any block can work out its own."""

import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass

from sparkbmf.blocks.rows import Csr, RowBlock
from sparkbmf.boolean.options import Weights


@dataclass(eq=False)
class Rule(ABC):
    patterns: Csr
    weights: Weights

    def __post_init__(self) -> None:
        self._name = uuid.uuid4()  # survives the trip to a worker, as `id` would not

    def row_factors(self, block: RowBlock) -> Csr:
        name, factors = block.memo.get("row factors", (None, None))
        if name != self._name:
            factors = self._decide(block)
            block.memo["row factors"] = self._name, factors
        return factors

    @abstractmethod
    def _decide(self, block: RowBlock) -> Csr: ...
