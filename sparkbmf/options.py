"""Options, declared once: flags, config keys, estimator parameters and Params come from these."""

import math
import numbers
import types
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, NamedTuple, Self, Union, get_args, get_origin, get_type_hints

import numpy as np

from sparkbmf.errors import InputError


class Check(NamedTuple):
    """A condition on an option's number, and its wording after "must be"."""

    holds: Callable[[Any], bool]
    wording: str


def at_least(low: float) -> Check:
    return Check(lambda value: value >= low, f"at least {low}")


def between(low: float, high: float) -> Check:
    return Check(lambda value: low <= value <= high, f"from {low} to {high}")


POSITIVE = Check(lambda value: value > 0, "above 0")
FRACTION = Check(lambda value: 0 < value <= 1, "above 0 and at most 1")

_ACCEPTED = {bool: (bool, np.bool_), int: numbers.Integral, float: numbers.Real, str: str}
_WORDING = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def option(default: Any, help: str, check: Check | None = None, kw_only: bool = False) -> Any:
    """Declare a field of an `Options` dataclass.

    Its annotation is a union of bool, int, float, str, None and `Literal` choices.
    """
    return field(default=default, kw_only=kw_only, metadata={"help": help, "check": check})


class Option(NamedTuple):
    """One declared option."""

    name: str
    default: Any
    help: str
    check: Check | None
    types: tuple[type, ...]
    choices: tuple[Any, ...]

    def parse(self, text: str) -> Any:
        """The value of a command-line word. What does not parse is left for `clean` to refuse."""
        for kind in self.types:
            with suppress(ValueError):
                return kind(text)
        return text

    def clean(self, value: Any) -> Any:
        """`value` as a plain Python value of the declared type."""
        if isinstance(value, str | None) and value in self.choices:
            return value
        is_flag = isinstance(value, bool | np.bool_)
        for kind in self.types:
            if isinstance(value, _ACCEPTED[kind]) and is_flag == (kind is bool):  # type: ignore[arg-type]
                if kind is float and not math.isfinite(value):
                    break
                if self.check and not self.check.holds(value):
                    raise InputError(f"{self.name} must be {self.check.wording}, not {value}")
                return kind(value)
        allowed = [_WORDING[kind] for kind in self.types] + [repr(c) for c in self.choices if c]
        quoted = isinstance(value, str) and self.parse(value) != value and bool not in self.types
        hint = ": write it without quotes" if quoted else ""
        raise InputError(f"{self.name} must be {' or '.join(allowed)}, not {value!r}{hint}")


@dataclass(eq=False, repr=False)
class Options:
    """A group of options. Creating one checks nothing, as scikit-learn expects of estimators."""

    @classmethod
    def declared(cls) -> tuple[Option, ...]:
        return _declared(cls)  # type: ignore[arg-type]

    @classmethod
    def of(cls, source: Any) -> Self:
        """Checked options, from the like-named attributes of `source` (an estimator, say)."""
        options = cls(**{o.name: o.clean(getattr(source, o.name)) for o in cls.declared()})
        options.check_together()
        return options

    @classmethod
    def among(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Those of `values` that are options of this group."""
        return {o.name: values[o.name] for o in cls.declared() if o.name in values}

    def checked(self) -> Self:
        return self.of(self)

    def check_together(self) -> None:
        """Refuse combinations of values that are each valid alone."""

    def as_dict(self) -> dict[str, Any]:
        return {o.name: getattr(self, o.name) for o in self.declared()}


@dataclass(eq=False, repr=False)
class Seeded(Options):
    seed: int = option(0, "Seed of all random choices.", between(0, 2**63 - 1), kw_only=True)


@cache
def _declared(group: Any) -> tuple[Option, ...]:
    hints = get_type_hints(group)
    declared = []
    for entry in sorted(fields(group), key=lambda entry: entry.kw_only is True):
        hint = hints[entry.name]
        members = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
        kinds = tuple(member for member in members if member in _ACCEPTED)
        choices = [
            c for member in members if get_origin(member) is Literal for c in get_args(member)
        ]
        if types.NoneType in members:
            choices.append(None)
        help, check = entry.metadata["help"], entry.metadata["check"]
        declared.append(Option(entry.name, entry.default, help, check, kinds, tuple(choices)))
    return tuple(declared)
