"""The report on a factor classifier or on GLOCAL."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkbmf.engine.saved import Manifest, SavedModel
from sparkbmf.report.charts import BLUE, CRIMSON, image, shade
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

PAIRS_SHOWN = 10
METRICS = {
    "lrap": ("LRAP", "how near the top the true labels are ranked; 1 is perfect"),
    "precision_at_1": ("Precision at 1", "share of rows whose first label is right"),
    "precision_at_3": ("Precision at 3", "share of the first 3 labels that are right"),
    "precision_at_5": ("Precision at 5", "share of the first 5 labels that are right"),
    "ndcg_at_5": ("nDCG at 5", "the first 5 labels against the best possible 5"),
    "auc": ("AUC", "chance that a true label outranks a false one"),
    "micro_f1": ("Micro F1", "quality of the chosen labels, over all cells"),
    "macro_f1": ("Macro F1", "the same, with every label counting equally"),
    "ranking_loss": ("Ranking loss", "share of pairs in the wrong order; lower is better"),
    "coverage": ("Coverage", "labels to read to find all true ones; lower is better"),
    "hamming_loss": ("Hamming loss", "share of wrong cells; lower is better"),
}


def sections(saved: SavedModel) -> Iterator[Html]:
    manifest = saved.manifest
    yield _summary(manifest)
    yield _metrics(manifest)
    yield _labels(saved.tables["labels"])
    if len(manifest["correlations"]["labels"]) > 1:
        yield _correlations(manifest["correlations"])
    if len(saved.tables.get("patterns", ())):
        yield _patterns(saved.tables["patterns"])


def _summary(manifest: Manifest) -> Html:
    size, metrics, baseline = manifest["input"], manifest["metrics"], manifest["baseline_metrics"]
    measured = f"The figures are for {count(metrics['rows'], 'row')} held out from training."
    if not manifest["held_out"]:
        measured = "There were too few rows to hold any out, so the figures flatter the model."
    return summary(
        f"Predicts {count(size['columns'], 'label')} from {count(size['features'], 'feature')} "
        f"through {count(manifest['rank'], 'factor')}, learned from {count(size['rows'], 'row')}. "
        + measured,
        *(
            (METRICS[key][0], _figure(metrics[key]), f"the baseline gets {_figure(baseline[key])}")
            for key in ("lrap", "precision_at_1", "micro_f1", "macro_f1")
        ),
    )


def _metrics(manifest: Manifest) -> Html:
    lines = [
        [
            [tag("b", title), tag("small", meaning)],
            tag("b", _figure(manifest["metrics"][key])),
            _figure(manifest["baseline_metrics"][key]),
        ]
        for key, (title, meaning) in METRICS.items()
    ]
    return section(
        "Metrics",
        "The baseline ignores the features, and ranks labels by how frequent they are. A label is "
        f"chosen when its score reaches {manifest['threshold']:.3f}. These rows also served to "
        "tune the model: run sparkbmf evaluate on other rows for an independent figure.",
        table(["Metric", "Model", "Baseline"], lines, len(lines), "numbers"),
    )


def _labels(labels: pa.Table) -> Html:
    def ratio(part: int, whole: int, kind: str) -> object:
        return bar(percent(part / whole), **{kind: part / whole}) if whole else "n/a"

    def line(label: dict) -> list[object]:
        hits, chosen, true = label["tp"], label["tp"] + label["fp"], label["support"]
        ratios = ratio(hits, chosen, "muted"), ratio(hits, true, "muted")
        f1 = ratio(2 * hits, chosen + true, "covered")
        return [tag("b", name(label["label"])), f"{true:,}", *ratios, f1]

    frequent = labels.take(pc.sort_indices(labels, [("ones", "descending")])[:LINES_SHOWN])
    headings = ["Label", "Rows", "Precision", "Recall", "F1"]
    return section(
        "Labels",
        "The most frequent first. Rows counts the measured rows that have the label. Precision is "
        "how often it is right when chosen, and recall how often it is chosen when right.",
        table(headings, map(line, frequent.to_pylist()), len(labels), "numbers named"),
    )


def _correlations(correlations: dict) -> Html:
    from scipy.cluster import hierarchy

    matrix = np.array(correlations["matrix"])
    above = np.triu_indices(len(matrix), 1)
    tree = hierarchy.linkage(np.clip(1 - matrix[above], 0, 2), "average", optimal_ordering=True)
    order = hierarchy.leaves_list(tree)
    matrix, names = matrix[np.ix_(order, order)], [name(correlations["labels"][i]) for i in order]

    colours = shade(np.abs(matrix), np.array([CRIMSON, BLUE])[(matrix > 0).astype(int)])
    labels = [tag("span", text, title=text) for text in names]
    grid = tag(
        "div",
        tag("div", labels, class_="labels"),
        image(colours, "Correlations between the labels' scores"),
        tag("div", labels, class_="names"),
        class_="correlations",
    )
    strongest = np.argsort(-np.abs(matrix[above]), kind="stable")[:PAIRS_SHOWN]
    pairs = [
        [chips(pa.array([names[i], names[j]])), f"{matrix[i, j]:+.2f}"]
        for i, j in np.transpose(above)[strongest]
    ]
    return section(
        "Label correlations",
        f"How the model's scores for the {len(names)} most frequent labels move together. Alike "
        "labels are placed side by side.",
        legend(covered="Together", false="Opposed"),
        tag(
            "div",
            grid,
            table(["Strongest pairs", "Correlation"], pairs, len(pairs), "numbers"),
            class_="beside",
        ),
    )


def _patterns(patterns: pa.Table) -> Html:
    lines = ([at, chips(cols.values)] for at, cols in enumerate(patterns["cols"][:LINES_SHOWN]))
    return section(
        "Label patterns",
        "The sets of labels that the model's factors start from.",
        table(["Factor", "Labels"], lines, len(patterns), "patterns"),
    )


def _figure(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.1f}" if value >= 10 else f"{value:.3f}" if value >= 0.01 else f"{value:.2g}"
