"""What the text of a cell means: a one, a zero, an unknown or another number."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkbmf.blocks.layout import classify
from sparkbmf.errors import InputError

WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n"], 0.0),
    **dict.fromkeys(["", "?", "na", "n/a", "#n/a", "nan", "null", "\\n"], math.nan),
}
# 1,234 is left out: its comma could as well mark thousands.
DECIMAL_COMMA = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d+,\d+")
# Numbers as a spreadsheet shows them, which are refused and must not pass for words.
FORMATTED = re.compile(r"[-+]?[$€£]?\d+(?:[,. ]\d{3})*(?:[.,]\d+)? ?[%€]?")

# Says where the cell at a flat position came from, such as "Line 7, field 'age'".
Locate = Callable[[int], str]


@lru_cache(maxsize=4096)
def parse_number(text: str) -> float | None:
    """The cell's value, NaN if it is unknown, and None if it is not a number."""
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if "_" in text:  # Python would read the id 12_3 as 123.
        return None
    try:
        return float(text.replace(",", ".") if DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        return None


def is_number(text: str) -> bool:
    return parse_number(text) is not None


def is_boolean(text: str) -> bool:
    number = parse_number(text)
    return number is not None and (number in (0, 1) or math.isnan(number))


def all_numbers(texts: Iterable[str]) -> bool:
    return all(map(is_number, set(texts)))


def all_boolean(texts: Iterable[str]) -> bool:
    return all(map(is_boolean, set(texts)))


def has_fractions(texts: Iterable[str]) -> bool:
    return any(is_number(text) and ("." in text or "," in text) for text in set(texts))


def are_measures(texts: Sequence[str]) -> bool:
    """Whether they are numbers of which some are not whole, as ids written 12.0 are."""
    return not is_wordy(texts) and any((parse_number(text) or 0) % 1 > 0 for text in set(texts))


def known(texts: Iterable[str]) -> set[str]:
    """The distinct texts that do not stand for an unknown."""
    return {text for text in set(texts) if not math.isnan(parse_number(text) or 0)}


def holds_numbers(texts: Iterable[str]) -> bool:
    """Whether a field is meant to be numeric, though some of its cells may not parse."""
    values = known(texts)
    return 2 * sum(is_number(t) or bool(FORMATTED.fullmatch(t)) for t in values) >= len(values)


def is_wordy(texts: Sequence[str]) -> bool:
    """Whether they are mostly words, and do not merely have a stray one among numbers."""
    return 2 * sum(map(is_number, texts)) < len(texts)


def to_numbers(texts: pa.Array, locate: Locate, blank: float = math.nan) -> NDArray[np.float64]:
    """Parse cells, each distinct text once."""
    encoded = texts.dictionary_encode()
    codes = encoded.indices.to_numpy()
    try:
        numbers = encoded.dictionary.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        words = encoded.dictionary.to_pylist()
        parsed = [parse_number(word) if word else blank for word in words]
        if None in parsed:
            code = parsed.index(None)
            raise InputError(
                f"{locate(int(np.argmax(codes == code)))} holds {words[code][:60]!r}, which is "
                "neither a number nor true/false or yes/no. Correct it, or write NA if it is "
                "unknown."
            ) from None
        numbers = np.array(parsed)
    return np.asarray(numbers[codes])


def to_ones(values: NDArray[Any], threshold: float | None, locate: Locate) -> NDArray[np.bool_]:
    """Which of the values are ones. An unknown value is not."""
    ones, _, stray = classify(values, threshold)
    if stray is not None:
        raise InputError(
            f"{locate(stray)} holds {values.flat[stray]:g}, which is neither 0 nor 1. "
            "Correct it, or pass --threshold T to read values of T or more as ones."
        )
    return ones
