"""The report on a non-negative factorization."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sparkbmf.engine.saved import Manifest, SavedModel
from sparkbmf.report.charts import image, line_chart
from sparkbmf.report.markup import Html, tag
from sparkbmf.report.parts import (
    LINES_SHOWN,
    NAMES_OPEN,
    bar,
    chips,
    count,
    percent,
    section,
    summary,
    table,
)

MOST_IMAGES, LONGEST_SIDE = 100, 64
SMALLEST_GUESSED_SIDE = 8


def sections(saved: SavedModel) -> Iterator[Html]:
    metrics = saved.manifest["metrics"]
    yield _summary(saved.manifest)
    if metrics["rank"]:
        basis = np.array(
            [weights.values for weights in saved.tables["basis"]["weights"][:LINES_SHOWN]]
        )
        if shape := metrics["image_shape"] or _guess_shape(basis):
            yield _images(basis[:MOST_IMAGES].reshape(-1, *shape), metrics)
        else:
            yield _top_features(basis, saved)
    if metrics["objective"]:
        yield section(
            "Convergence",
            "The objective after each pass over the data. A line that has not yet flattened means "
            "that more passes would help.",
            line_chart({"covered": metrics["objective"]}, "pass", first_x=1, from_zero=False),
        )


def _summary(manifest: Manifest) -> Html:
    metrics = manifest["metrics"]
    ending = "until it converged" if metrics["converged"] else "the limit; it had not yet converged"
    return summary(
        f"Each of {count(metrics['rows'], 'row')} with "
        f"{count(manifest['input']['features'], 'feature')} is described as a sum of "
        f"{count(metrics['rank'], 'non-negative part')}, the factors.",
        ("Factors", f"{metrics['rank']:,}", "the rank of the factorization"),
        (
            "Relative error",
            percent(metrics["relative_error"]),
            "of the data's norm is left unexplained",
        ),
        (
            "Sparsity",
            f"{metrics['sparsity']:.2f}",
            "0 if a factor uses all features evenly, 1 if only one",
        ),
        ("Passes", f"{metrics['passes']:,}", ending),
    )


def _guess_shape(basis: np.ndarray) -> tuple[int, int] | None:
    """A square, if a feature resembles the one below it as a pixel would."""
    side = math.isqrt(basis.shape[1])
    if side < SMALLEST_GUESSED_SIDE or side * side != basis.shape[1]:
        return None
    centred = basis - basis.mean(axis=1, keepdims=True)
    likeness = (centred[:, side:] * centred[:, :-side]).sum() / max(np.square(centred).sum(), 1e-30)
    return (side, side) if likeness > 0.3 else None


def _images(images: np.ndarray, metrics: dict) -> Html:
    _, height, width = images.shape
    step = math.ceil(max(height, width) / LONGEST_SIDE)
    figures = (
        tag(
            "figure",
            image(255 * pixels[::step, ::step] / (pixels.max() or 1), f"Factor {factor}"),
            tag("figcaption", tag("b", factor), percent(metrics["factor_share"][factor])),
        )
        for factor, pixels in enumerate(images)
    )
    which = "Each factor" if len(images) == metrics["rank"] else f"Each of the first {len(images)}"
    return section(
        "Basis",
        f"{which} as an image of {height} by {width}, brighter where it weighs more, with its "
        "number and its share of all the codes.",
        tag("div", figures, class_="gallery"),
    )


def _top_features(basis: np.ndarray, saved: SavedModel) -> Html:
    shares, names = saved.manifest["metrics"]["factor_share"], saved.tables.get("feature_names")
    if names is not None and len(names) != basis.shape[1]:  # the pyramid has merged them
        names = None

    def line(factor: int) -> list[object]:
        weights = basis[factor]
        top = np.argsort(-weights, kind="stable")[: min(NAMES_OPEN, np.count_nonzero(weights))]
        return [
            factor,
            chips(pa.array(top) if names is None else names["name"].take(top).combine_chunks()),
            bar(percent(held := weights[top].sum() / (weights.sum() or 1)), muted=held),
            bar(percent(shares[factor]), covered=shares[factor] / max(shares)),
        ]

    headings = ["Factor", "Top features", "Their weight", "Share"]
    numbered = " Features are numbered from 0." if names is None else ""
    return section(
        "Basis",
        "Each factor's heaviest features, how much of its weight they hold, and its share of all "
        f"the codes.{numbered}",
        table(headings, map(line, range(len(basis))), len(shares), "patterns"),
    )
