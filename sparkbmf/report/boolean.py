"""The report on a Boolean factorization."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sparkbmf.blocks.ids import locate, whole
from sparkbmf.engine.saved import Manifest, SavedModel
from sparkbmf.report.charts import line_chart
from sparkbmf.report.heat_map import heat_map
from sparkbmf.report.markup import Html, tag
from sparkbmf.report.parts import (
    LINES_SHOWN,
    bar,
    chips,
    count,
    legend,
    name,
    percent,
    section,
    summary,
    table,
)


def sections(saved: SavedModel) -> Iterator[Html]:
    manifest, tables = saved.manifest, saved.tables
    yield _summary(manifest)
    if "heat_map" in tables:
        size = manifest["input"]["rows"], manifest["input"]["columns"]
        yield heat_map(tables["heat_map"], tables["heat_columns"], *size)
    if manifest["rank"]:
        yield _patterns(saved)
        yield _errors(manifest)
    if len(tables.get("worst_columns", ())):
        yield _worst_columns(tables["worst_columns"])


def _summary(manifest: Manifest) -> Html:
    metrics, size, rank = manifest["metrics"], manifest["input"], manifest["rank"]
    error, trivial = manifest["error"], metrics["top_columns_error"]
    unknown = f" and {count(size['unknown'], 'unknown cell')}" if size["unknown"] else ""
    baseline = f"wrong cells with just the top {count(rank, 'column')}"
    if error < trivial:
        baseline += f"; the patterns cut that by {percent(1 - error / trivial)}"
    return summary(
        f"{count(rank, 'pattern')} for {count(size['rows'], 'row')} by "
        f"{count(size['columns'], 'column')}, with {count(size['ones'], 'one')}{unknown}. "
        f"It stopped because {manifest['stopped']}.",
        ("Error", f"{error:,}", f"wrong cells, {percent(metrics['relative_error'])} of the ones"),
        ("Trivial baseline", f"{trivial:,}", baseline),
        (
            "Recall",
            percent(metrics["recall"]),
            f"of the ones are covered; {metrics['missed_ones']:,} are missed",
        ),
        (
            "Precision",
            percent(metrics["precision"]),
            f"of covered cells are ones; {metrics['false_ones']:,} are not",
        ),
    )


def _patterns(saved: SavedModel) -> Html:
    manifest, columns = saved.manifest, saved.tables["columns"]
    patterns = whole(saved.tables["patterns"]["cols"])[:LINES_SHOWN]
    ones = columns["ones"].to_numpy()[locate(patterns.flatten(), whole(columns["col"]))]
    bounds, gains = patterns.offsets.to_numpy(), -np.diff(manifest["errors"])

    def line(factor: int) -> list[object]:
        found = manifest["factors"][factor]
        cells = found["ones"] + found["zeros"]
        rarest_first = np.argsort(ones[bounds[factor] : bounds[factor + 1]], kind="stable")
        return [
            factor,
            chips(patterns[factor].values.take(rarest_first)),
            bar(f"{found['rows']:,}", muted=found["rows"] / manifest["input"]["rows"]),
            bar(percent(found["ones"] / cells), muted=found["ones"] / cells) if cells else "",
            bar(f"{gains[factor]:,}", covered=max(gains[factor], 0) / max(gains.max(), 1)),
        ]

    headings = ["Pattern", "Columns", "Rows", "Precision", "Error saved"]
    return section(
        "Patterns",
        "A pattern is a set of columns that many rows have together; the rarest are listed first. "
        "Its precision is the share of its cells that are ones, and the error that it saves is "
        "counted after the patterns above it.",
        table(headings, map(line, range(len(patterns))), manifest["rank"], "patterns"),
    )


def _errors(manifest: Manifest) -> Html:
    series = {"baseline": manifest["top_columns_errors"], "covered": manifest["errors"]}
    return section(
        "Error against rank",
        "The wrong cells that are left with only the first patterns. Where the line flattens, "
        "further patterns add little.",
        legend(covered="These patterns", baseline="The most frequent columns"),
        line_chart(series, "rank"),
    )


def _worst_columns(worst: pa.Table) -> Html:
    columns = worst.to_pylist()
    most = columns[0]["missed"] + columns[0]["false"]

    def line(column: dict) -> list[object]:
        ones, missed, false = column["ones"], column["missed"], column["false"]
        wrong = bar(f"{missed + false:,}", missed=missed / most, false=false / most)
        return [tag("b", name(column["col"])), f"{ones:,}", f"{missed:,}", f"{false:,}", wrong]

    headings = ["Column", "Ones", "Missed", "False", "Error"]
    return section(
        "Worst-covered columns",
        "The columns with the most wrong cells: ones that are missed, and zeros that are covered.",
        table(headings, map(line, columns), len(columns), "numbers named"),
    )
