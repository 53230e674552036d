"""The pieces that every kind of report is laid out with."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from sparkbmf.blocks.ids import plain
from sparkbmf.report.markup import Html, tag

LONGEST_NAME = 80
NAMES_OPEN, NAMES_FOLDED = 12, 48  # of one list
LINES_OPEN, LINES_SHOWN = 12, 200  # of one table


def section(title: str, explanation: str, *content: object) -> Html:
    note = tag("p", explanation, class_="note") if explanation else None
    return tag("section", tag("h2", title), note, content)


def summary(sentence: str, *figures: tuple[str, str, str]) -> Html:
    """The top of a page: what was found, and figures as (name, value, what it means)."""
    cards = (
        tag("div", tag("span", name), tag("strong", value), tag("small", meaning))
        for name, value, meaning in figures
    )
    return tag("div", tag("p", sentence, class_="lead"), tag("div", cards, class_="figures"))


def facts(values: Mapping[str, object]) -> Html:
    known = {name: value for name, value in values.items() if value is not None}
    return tag("dl", ((tag("dt", name), tag("dd", str(value))) for name, value in known.items()))


def table(
    headings: Sequence[str], lines: Iterable[Sequence[object]], total: int, kind: str
) -> Html:
    """`lines` are the first of `total`. The later ones are folded away."""

    def part(lines: Sequence[Sequence[object]]) -> Html:
        body = (
            tag("tr", (tag("td", c, data_name=h) for h, c in zip(headings, cells, strict=True)))
            for cells in lines
        )
        head = tag("thead", tag("tr", (tag("th", heading) for heading in headings)))
        return tag("table", head, tag("tbody", body), class_=kind)

    shown = list(lines)
    folded = shown[LINES_OPEN:]
    more = tag("details", tag("summary", f"Show {len(folded):,} more"), part(folded))
    rest = f"{total - len(shown):,} more are in the model's folder."
    return tag(
        "div",
        part(shown[:LINES_OPEN]),
        more if folded else None,
        tag("p", rest, class_="note") if total > len(shown) else None,
    )


def name(id: object) -> str:
    text = str(id)
    text = text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"
    return text if text.isprintable() else repr(text)[1:-1]


def chips(ids: pa.Array) -> Html:
    shown = [tag("b", name(id)) for id in plain(ids[: NAMES_OPEN + NAMES_FOLDED])]
    rest = tag("i", f"and {len(ids) - len(shown):,} more") if len(ids) > len(shown) else None
    summary = tag("summary", f"{len(ids) - NAMES_OPEN:,} more")
    more = tag("details", summary, shown[NAMES_OPEN:], rest) if len(ids) > NAMES_OPEN else None
    return tag("div", shown[:NAMES_OPEN], more, class_="chips")


def bar(text: str, **shares: float) -> Html:
    """A value above a bar, whose segments have the colours that the keywords name."""
    fills = (tag("i", class_=kind, style=f"width:{share:.1%}") for kind, share in shares.items())
    return tag("div", text, tag("span", fills, class_="bar"))


def legend(**meanings: str) -> Html:
    keys = (tag("span", tag("i", class_=kind), meaning) for kind, meaning in meanings.items())
    return tag("p", keys, class_="legend")


def percent(share: float) -> str:
    """Never rounds to all or to nothing."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
