"""Boolean matrix factorization: ASSO, MEBF and our own search."""

from sparkbmf.boolean.factorization import Factorization, factorize, transform
from sparkbmf.boolean.options import BooleanOptions

__all__ = ["BooleanOptions", "Factorization", "factorize", "transform"]
