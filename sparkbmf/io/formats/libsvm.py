"""Multi-label LIBSVM, and the extreme-classification format, which adds a line of sizes to it."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparkbmf.blocks.features import to_vectors
from sparkbmf.errors import InputError
from sparkbmf.io.formats.files import Chunk, File
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import (
    MAX_EMPTY,
    MAX_FEATURES,
    Need,
    Reading,
    check_declared,
    positions,
    to_lists,
)

SIZES = re.compile(r"\s*([0-9]+)\s+([0-9]+)\s+([0-9]+)\s*")
EXAMPLE = re.compile(r"\s*([-+0-9.,]+\s+)?(qid:\d+\s+)?\d+:[-+0-9.eE]+(\s|$)")
LAST_INDEX = re.compile(r"(?:^|\s)([0-9]+):\S*\s*$")
MAX_ROWS = 10**11


@dataclass(frozen=True)
class Examples:
    """Parsed lines. Feature indices are as written."""

    lines: list[int]
    features: sparse.csr_array
    label_rows: np.ndarray
    labels: np.ndarray


def sniff(lines: list[str]) -> str | None:
    """Which of the two formats these first lines are in, if either."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")][:20]
    if not any(EXAMPLE.match(line) for line in lines):
        return None
    return "xc" if SIZES.fullmatch(lines[0]) else "libsvm"


def read_xc(file: File, options: FormatOptions, need: Need) -> Reading:
    sizes = SIZES.fullmatch(next(iter(file.head().lines()), "")[:200])
    if sizes is None:
        raise InputError("Its first line must give the numbers of rows, features and labels.")
    n_rows, width, n_labels = map(int, sizes.groups())
    check_declared(n_rows, "rows", MAX_ROWS if file.is_compressed else file.path.stat().st_size)
    check_declared(width, "features", MAX_FEATURES)
    check_declared(n_labels, "labels", MAX_EMPTY)

    def batches() -> Iterator[pa.RecordBatch]:
        seen = 0
        for chunk in file.chunks(start=2):
            # A blank line is a row without labels or features, until the declared count is met.
            examples = _parse(chunk, blank_rows=n_rows - seen)
            if (outside := (examples.labels < 0) | (examples.labels >= n_labels)).any():
                line = examples.lines[examples.label_rows[outside.argmax()]]
                raise InputError(f"Line {line} has a label outside the {n_labels:,} declared.")
            yield _to_batch(examples, seen, width, first_index=0)
            seen += len(examples.lines)
        if seen != n_rows:
            raise InputError(
                f"It declares {n_rows:,} rows, but holds {seen:,}. If it is complete and has no "
                "stray blank lines, correct its first line."
            )

    description = f"the extreme-classification format ({width:,} features, {n_labels:,} labels)"
    return Reading(batches(), description, positions(0, n_labels))


def read_libsvm(file: File, options: FormatOptions, need: Need) -> Reading:
    has_zero, highest = _scan_indices(file)
    first_index, width = options.first_index, options.feature_count
    if first_index is None:
        if width is not None and not has_zero and highest < width:
            raise InputError(
                f"It uses neither feature 0 nor feature {width}, so its indices could start at "
                "either 0 or 1. Pass --first-index 0 or 1, as the log said of the training file."
            )
        first_index = 0 if has_zero else 1
    width = max(highest + 1 - first_index, 0) if width is None else width
    check_declared(width, "features", MAX_FEATURES)

    def batches() -> Iterator[pa.RecordBatch]:
        seen = 0
        for chunk in file.chunks():
            examples = _parse(chunk)
            yield _to_batch(examples, seen, width, first_index)
            seen += len(examples.lines)

    return Reading(batches(), f"LIBSVM ({width:,} features, numbered from {first_index})")


def _scan_indices(file: File) -> tuple[bool, int]:
    """Whether feature 0 occurs, and the highest index. A line's indices ascend."""
    has_zero, highest = False, 0
    for chunk in file.chunks():
        for line in chunk.lines():
            line = " " + line.partition("#")[0].rstrip()
            has_zero = has_zero or " 0:" in line or "\t0:" in line
            if last := LAST_INDEX.search(line[-100:]):
                highest = max(highest, int(last[1]))
    return has_zero, highest


def _parse(chunk: Chunk, blank_rows: int = 0) -> Examples:
    lines: list[str] = []
    numbers, is_blank = [], []
    for number, line in enumerate(chunk.lines(), chunk.first_line):
        text = line.partition("#")[0].strip()
        if text or ("#" not in line and len(lines) < blank_rows):
            numbers.append(number)
            lines.append(text or "0")  # scikit-learn would skip a blank line.
            is_blank.append(not text)
    try:
        features, label_sets = _load(lines)
    except (ValueError, OverflowError):
        for number, line in zip(numbers, lines, strict=True):
            try:
                _load([line])
            except (ValueError, OverflowError) as error:
                raise InputError(
                    f"Line {number} is not of the form 'label,label index:value index:value' "
                    f"({str(error)[:100]})."
                ) from None
        raise
    label_sets = [() if blank else found for blank, found in zip(is_blank, label_sets, strict=True)]
    rows = np.arange(len(lines)).repeat(list(map(len, label_sets)))
    labels = np.fromiter(chain.from_iterable(label_sets), np.float64)
    if (odd := (labels != np.round(labels)) | ~(np.abs(labels) < 2**53)).any():
        line_number, label = numbers[rows[odd.argmax()]], labels[odd.argmax()]
        raise InputError(f"Line {line_number} has the label {label:g}. Labels are whole numbers.")
    return Examples(numbers, features, rows, labels.astype(np.int64))


def _load(lines: list[str]) -> tuple[sparse.csr_array, list[tuple[float, ...]]]:
    from sklearn.datasets import load_svmlight_file

    text = io.BytesIO("\n".join(lines).encode())
    features, label_sets = load_svmlight_file(text, multilabel=True, zero_based=True)
    return sparse.csr_array(features), label_sets


def _to_batch(examples: Examples, first_row: int, width: int, first_index: int) -> pa.RecordBatch:
    stored, n_rows = examples.features, len(examples.lines)
    indices = stored.indices - first_index
    if (outside := (indices < 0) | (indices >= width)).any():
        line = examples.lines[np.searchsorted(stored.indptr, outside.argmax(), "right") - 1]
        raise InputError(
            f"Line {line} has feature {stored.indices[outside.argmax()]}, but the features are "
            f"numbered {first_index} to {first_index + width - 1}."
        )
    features = sparse.csr_array((stored.data, indices, stored.indptr), shape=(n_rows, width))
    labels = to_lists(examples.label_rows, pa.array(examples.labels), n_rows)
    ids = positions(first_row, n_rows)
    return pa.record_batch({"row": ids, "features": to_vectors(features), "labels": labels})
