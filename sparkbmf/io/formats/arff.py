"""Multi-label ARFF, dense or sparse, as Mulan and MEKA write it.

SciPy's ARFF reader takes no sparse rows, so this parser is our own. Numeric attributes and
nominal ones such as {0,1} give one feature each, other nominal ones a feature for each value.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from sparkbmf.blocks.features import to_vectors
from sparkbmf.errors import InputError
from sparkbmf.io.formats.arff_header import Attribute, find_labels, read_header, shield, unshield
from sparkbmf.io.formats.files import Chunk, File
from sparkbmf.io.formats.options import FormatOptions
from sparkbmf.io.formats.reading import Need, Reading, positions, to_lists
from sparkbmf.io.formats.sheet import is_blank, split_cells
from sparkbmf.io.formats.values import Locate, all_numbers, parse_number, to_numbers, to_ones

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Entries:
    """The values of some rows: entry i is `texts[i]`, in row `rows[i]` and `attributes[i]`."""

    lines: Ints  # For each row.
    rows: Ints
    attributes: Ints
    texts: pa.Array

    def where(self, keep: NDArray[np.bool_]) -> "Entries":
        return Entries(self.lines, self.rows[keep], self.attributes[keep], self.texts.filter(keep))


def read_arff(file: File, options: FormatOptions, need: Need) -> Reading:
    header = read_header(file)
    attributes, (labels, source) = header.attributes, find_labels(file, header, options)
    if not labels and need != "features" and options.label_count is None:
        raise InputError(
            "Nothing says which attributes are labels. Name Mulan's XML file with --label-file, "
            "or pass --label-count N for the first N attributes, or -N for the last N."
        )
    coder = Coder(attributes, labels, options.threshold)

    def batches() -> Iterator[pa.RecordBatch]:
        seen = 0
        for chunk in file.chunks(header.data_line):
            entries, is_sparse = _split(chunk, attributes)
            yield coder.to_batch(entries, seen, is_sparse)
            seen += len(entries.lines)

    description = f"ARFF ({len(coder.feature_names):,} features; {len(labels):,} labels"
    if labels:
        first, last = (attributes[labels[i]].name for i in (0, -1))
        description += f", {first!r} to {last!r}, as {source} says"
    if ignored := [a.name for index, a in enumerate(attributes) if coder.ignores(index)]:
        description += (
            f"; ignored: {', '.join(map(repr, ignored[:5]))}{', ...' * (len(ignored) > 5)}"
        )
    return Reading(batches(), description + ")", coder.label_names, coder.feature_names)


def _split(chunk: Chunk, attributes: list[Attribute]) -> tuple[Entries, bool]:
    """The chunk's entries, and whether any of its rows is sparse."""
    lines = split_cells(pa.array([shield(chunk.text)]), "\n").values
    has_text = ~is_blank(lines)
    numbers, lines = chunk.first_line + np.flatnonzero(has_text), lines.filter(has_text)
    is_sparse = _flags(pc.starts_with(lines, "{"))
    parts = [
        _dense_entries(lines, numbers, np.flatnonzero(~is_sparse), len(attributes)),
        _sparse_entries(lines, numbers, np.flatnonzero(is_sparse), len(attributes)),
    ]
    parts.append(_omitted_entries(parts[1], np.flatnonzero(is_sparse), attributes))
    rows = np.concatenate([part.rows for part in parts])
    indices = np.concatenate([part.attributes for part in parts])
    texts = pa.concat_arrays([part.texts for part in parts])
    return Entries(numbers, rows, indices, texts), bool(is_sparse.any())


def _dense_entries(lines: pa.Array, numbers: Ints, rows: Ints, width: int) -> Entries:
    values = split_cells(lines.take(rows), ",")
    counts = np.diff(values.offsets.to_numpy())
    if (wrong := counts != width).any():
        cause = f"has {counts[wrong.argmax()]} values, but there are {width} attributes"
        _refuse(numbers[rows[wrong.argmax()]], cause)
    return Entries(numbers, rows.repeat(width), np.tile(np.arange(width), len(rows)), values.values)


def _sparse_entries(lines: pa.Array, numbers: Ints, rows: Ints, width: int) -> Entries:
    lines = lines.take(rows)
    if (is_open := ~_flags(pc.ends_with(lines, "}"))).any():
        _refuse(numbers[rows[is_open.argmax()]], "has no closing brace")
    items = split_cells(pc.utf8_slice_codeunits(lines, 1, -1), ",")
    has_text = ~is_blank(items.values)
    rows = rows[items.value_parent_indices().to_numpy()[has_text]]
    pairs = pc.utf8_split_whitespace(items.values.filter(has_text))
    indices = pc.list_element(pairs, 0)
    is_index = _flags(pc.ascii_is_decimal(indices)) & (pc.binary_length(indices).to_numpy() < 18)
    if (wrong := ~is_index | (np.diff(pairs.offsets.to_numpy()) != 2)).any():
        _refuse(numbers[rows[wrong.argmax()]], "has an entry that is not an index and a value")
    attributes = indices.cast(pa.int64()).to_numpy()
    if (wrong := attributes >= width).any():
        cause = f"has the index {attributes[wrong.argmax()]}, but there are {width} attributes"
        _refuse(numbers[rows[wrong.argmax()]], cause)
    cells = np.sort(rows * width + attributes, kind="stable")
    if len(repeats := cells[1:][cells[1:] == cells[:-1]]):
        _refuse(numbers[repeats[0] // width], f"repeats the index {repeats[0] % width}")
    return Entries(numbers, rows, attributes, pc.list_element(pairs, 1))


def _omitted_entries(stored: Entries, rows: Ints, attributes: list[Attribute]) -> Entries:
    """A nominal attribute that a sparse row omits has its first value, which need not be 0."""
    nominal = {index: a.values for index, a in enumerate(attributes) if a.values}
    firsts = {i: v[0] for i, v in nominal.items() if parse_number(v[0]) != 0 or not all_numbers(v)}
    indices, width = np.array(list(firsts), np.int64), len(attributes)
    cells = np.add.outer(rows * width, indices).ravel()
    omitted = np.setdiff1d(cells, stored.rows * width + stored.attributes, assume_unique=True)
    texts = pa.array(firsts.values(), pa.string()).take(np.searchsorted(indices, omitted % width))
    return Entries(stored.lines, omitted // width, omitted % width, texts)


class Coder:
    """Turns entries into features and labels."""

    def __init__(
        self, attributes: list[Attribute], labels: list[int], threshold: float | None
    ) -> None:
        self.attributes, self.threshold = attributes, threshold
        self.label_names = pa.array([attributes[index].name for index in labels], pa.string())
        self.label_of = np.full(len(attributes), -1)
        self.label_of[labels] = np.arange(len(labels))
        self.feature_of = np.full(len(attributes), -1)
        self.is_one_hot = np.zeros(len(attributes), bool)
        self.feature_names: list[str] = []
        self.feature_of_value: dict[str, int] = {}
        for index, attribute in enumerate(attributes):
            is_class = not labels and attribute.name.casefold() == "class"
            if self.label_of[index] < 0 and not (attribute.is_text or is_class):
                self._add_features(index, attribute)

    def ignores(self, index: int) -> bool:
        return bool(self.label_of[index] < 0 and self.feature_of[index] < 0)

    def _add_features(self, index: int, attribute: Attribute) -> None:
        self.feature_of[index] = len(self.feature_names)
        if attribute.values is None or all_numbers(attribute.values):
            self.feature_names.append(attribute.name)
            return
        self.is_one_hot[index] = True
        self.feature_of_value[f"{index} ?"] = len(self.feature_names)
        for value in attribute.values:
            self.feature_of_value[f"{index} {value}"] = len(self.feature_names)
            self.feature_names.append(f"{attribute.name}={unshield(value)}")

    def to_batch(self, entries: Entries, first_row: int, is_sparse: bool) -> pa.RecordBatch:
        fields = {"row": positions(first_row, len(entries.lines))}
        if self.feature_names:
            features = self._features(entries.where(self.feature_of[entries.attributes] >= 0))
            fields["features"] = to_vectors(features if is_sparse else features.toarray())
        labels = entries.where(self.label_of[entries.attributes] >= 0)
        values = self._numbers(labels)
        fields["labels"] = self._lists(
            labels, to_ones(values, self.threshold, self._locator(labels))
        )
        fields["unknown"] = self._lists(labels, np.isnan(values))
        return pa.record_batch(fields)

    def _features(self, entries: Entries) -> sparse.csr_array:
        is_one_hot = self.is_one_hot[entries.attributes]
        features, values = self.feature_of[entries.attributes], np.ones(len(is_one_hot))
        values[~is_one_hot] = self._numbers(entries.where(~is_one_hot))
        nominal = entries.where(is_one_hot)
        keys = pc.binary_join_element_wise(
            pa.array(nominal.attributes).cast(pa.string()), nominal.texts, " "
        )
        known = pc.index_in(keys, pa.array(self.feature_of_value.keys(), pa.string()))
        if (wrong := _flags(known.is_null())).any():
            place, text = self._locator(nominal)(int(wrong.argmax())), nominal.texts[wrong.argmax()]
            raise InputError(f"{place} holds {unshield(str(text))!r}, which it does not declare.")
        features[is_one_hot] = np.array(list(self.feature_of_value.values()))[known.to_numpy()]
        values[is_one_hot] = np.where(_flags(pc.equal(nominal.texts, "?")), np.nan, 1)
        shape = (len(entries.lines), len(self.feature_names))
        return sparse.csr_array((values, (entries.rows, features)), shape=shape)

    def _numbers(self, entries: Entries) -> NDArray[np.float64]:
        return to_numbers(entries.texts, self._locator(entries))

    def _lists(self, entries: Entries, keep: NDArray[np.bool_]) -> pa.ListArray:
        rows, labels = entries.rows[keep], self.label_of[entries.attributes[keep]]
        order = np.lexsort((labels, rows))
        return to_lists(rows[order], self.label_names.take(labels[order]), len(entries.lines))

    def _locator(self, entries: Entries) -> Locate:
        return lambda i: (
            f"Line {entries.lines[entries.rows[i]]}, "
            f"attribute {self.attributes[entries.attributes[i]].name!r}"
        )


def _flags(array: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _refuse(line: int, cause: str) -> NoReturn:
    raise InputError(f"Line {line} {cause}. Correct or remove it.")
