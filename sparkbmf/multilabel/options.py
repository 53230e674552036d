"""The options of label prediction."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from sparkbmf.errors import InputError
from sparkbmf.options import POSITIVE, Check, Options, Seeded, at_least, between, option

_SHARE = Check(lambda value: 0 < value <= 0.5, "above 0 and at most 0.5")


@dataclass(eq=False, repr=False)
class TrainingOptions(Seeded):
    """What both models share."""

    model: ClassVar[str]  # its name in manifests

    rank: int | None = option(None, "Number of latent labels [from the data].", between(1, 1024))
    scaling: Literal["auto", "standard", "tfidf", "unit"] = option(
        "auto", "How features are scaled.", kw_only=True
    )
    holdout: float = option(
        0.2, "Share of the rows that tunes the model; at most 5,000 rows.", _SHARE, kw_only=True
    )
    max_rounds: int = option(200, "Most rounds in a stage of training.", at_least(1), kw_only=True)


@dataclass(eq=False, repr=False)
class FactorOptions(TrainingOptions):
    model: ClassVar[str] = "factors"

    learner: Literal["neural", "linear"] = option("neural", "factors: what learns the factors.")
    decoder: Literal["learned", "or"] = option("learned", "factors: how they give the labels.")
    hidden: int | None = option(None, "factors: hidden units [512, or fewer].", between(1, 8192))
    dropout: float | None = option(None, "factors: share dropped [tuned].", between(0, 0.9))

    def check_together(self) -> None:
        if self.hidden is not None and self.learner == "linear":
            raise InputError("the linear learner has no hidden units: drop hidden")


@dataclass(eq=False, repr=False)
class GlocalOptions(TrainingOptions):
    model: ClassVar[str] = "glocal"

    n_groups: int = option(3, "glocal: groups of rows, each with a Laplacian.", between(1, 64))
    ridge: float | None = option(None, "glocal: penalty on the weights [tuned].", POSITIVE)
    global_weight: float = option(1e-3, "glocal: weight of the global Laplacian.", at_least(0))
    local_weight: float = option(1e-5, "glocal: weight of the local Laplacians.", at_least(0))


@dataclass(eq=False, repr=False)
class PredictOptions(Options):
    top: int = option(10, "How many of the best labels to list for each row.", at_least(1))
    min_score: float | None = option(
        None, "Choose the labels that score this much [the model's threshold].", between(0, 1)
    )


def refuse_threshold(threshold: float | None) -> None:
    """The input option of that name is easily taken for the model's threshold."""
    if threshold is not None:
        raise InputError(
            "threshold applies to the values of cells, which examples do not have: to choose "
            "labels by their score, give min_score when predicting"
        )
