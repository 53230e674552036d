"""Line charts as SVG and grids of colours as PNG. They stretch to any width; text does not."""

import base64
import math
import struct
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from sparkbmf.report.markup import Html, tag

MOST_POINTS = 400

# As in style.css.
WHITE = np.array([255, 255, 255])
BLUE, ORANGE, CRIMSON = np.array([[37, 87, 167], [240, 160, 30], [244, 63, 110]])


def line_chart(
    series: Mapping[str, Sequence[float]], x_name: str, first_x: int = 0, from_zero: bool = True
) -> Html:
    """`series` maps a colour's class to its values, which are for x = first_x, first_x + 1, ..."""
    values = np.concatenate([np.asarray(line, float) for line in series.values()])
    last_x = first_x + max(1, max(map(len, series.values())) - 1)
    is_whole = bool((values == values.round()).all())
    y_ticks = _ticks(0 if from_zero else values.min(), values.max(), is_whole)
    x_ticks = [x for x in _ticks(first_x, last_x, True) if first_x <= x <= last_x]

    def across(x: float) -> float:
        return round(100 * (x - first_x) / (last_x - first_x), 2)

    def down(y: float) -> float:
        return round(100 * (y_ticks[-1] - y) / (y_ticks[-1] - y_ticks[0]), 2)

    def line(kind: str, ys: Sequence[float]) -> Html:
        kept = np.unique(np.linspace(0, len(ys) - 1, MOST_POINTS).round().astype(int))
        points = [f"{across(first_x + at)},{down(ys[at])}" for at in kept]
        return tag("polyline", points=" ".join([points[0], *points]), class_=kind)

    grid = (tag("line", x1=0, x2=100, y1=down(y), y2=down(y)) for y in y_ticks)
    lines = (line(kind, ys) for kind, ys in series.items())
    return tag(
        "div",
        tag("svg", grid, lines, viewBox="0 0 100 100", preserveAspectRatio="none"),
        (tag("span", _short(y), class_="y", style=f"top:{down(y)}%") for y in y_ticks),
        (tag("span", f"{x:,.0f}", class_="x", style=f"left:{across(x)}%") for x in x_ticks),
        tag("span", x_name, class_="axis"),
        class_="chart",
    )


def _ticks(low: float, high: float, is_whole: bool) -> list[float]:
    """Round numbers, the first at or below `low` and the last at or above `high`."""
    high = high if high - low > 1e-6 * abs(high) else low + (abs(low) or 1)
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) <= 6)
    step = max(step, 1) if is_whole else step
    return [step * at for at in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def _short(number: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e4, "k")):
        if abs(number) >= size:
            return f"{number / (1e3 if letter == 'k' else size):g}{letter}"
    return f"{number:,g}"


def shade(strength: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """From white at 0 to `colour` at 1."""
    return WHITE + strength[..., None] * (colour - WHITE)


def image(pixels: np.ndarray, description: str) -> Html:
    """`pixels` is height x width of greys, or height x width x 3 of colours, from 0 to 255."""
    height, width = pixels.shape[:2]
    lines = np.pad(pixels.round().astype(np.uint8).reshape(height, -1), ((0, 0), (1, 0)))
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if pixels.ndim == 3 else 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes()), b"IEND"):
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return tag(
        "img", src=f"data:image/png;base64,{base64.b64encode(png).decode()}", alt=description
    )
