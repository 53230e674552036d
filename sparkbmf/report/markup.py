"""HTML in which all text is escaped unless it was built here."""

from collections.abc import Iterable
from html import escape

_VOID = {"img", "meta"}


class Html(str):
    """Markup that is safe to insert as it is."""


def tag(element: str, /, *children: object, **attributes: object) -> Html:
    """An element. Write `class_` for class and `http_equiv` for http-equiv; None is left out."""
    pairs = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    closing = "" if element in _VOID else f"{_inner(children)}</{element}>"
    return Html(f"<{element}{pairs}>{closing}")


def _inner(child: object) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, Iterable) and not isinstance(child, str):
        return "".join(map(_inner, child))
    return "" if child is None else escape(str(child))
