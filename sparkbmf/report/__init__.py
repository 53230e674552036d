"""A saved model as one self-contained HTML page, with no script and no outside resource."""

from importlib.resources import files

from sparkbmf.engine.saved import SavedModel
from sparkbmf.report import boolean, classifier, nmf
from sparkbmf.report.markup import Html, tag
from sparkbmf.report.parts import facts, section

__all__ = ["render"]

# manifest["model"] -> the page's heading, and its sections
_KINDS = {
    "boolean": ("Boolean factorization", boolean.sections),
    "factors": ("Factor classifier", classifier.sections),
    "glocal": ("GLOCAL classifier", classifier.sections),
    "nmf": ("Non-negative factorization", nmf.sections),
}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render(saved: SavedModel) -> str:
    kind, sections = _KINDS[saved.manifest["model"]]
    source = (saved.manifest.get("source") or "").rstrip("/").rpartition("/")[2]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", f"{kind} of {source}" if source else kind),
        tag("style", Html((files(__name__) / "style.css").read_text(encoding="utf-8"))),
    )
    heading = tag("header", tag("p", kind if source else "sparkbmf"), tag("h1", source or kind))
    body = tag("body", tag("main", heading, sections(saved), _run(saved)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _run(saved: SavedModel) -> Html:
    manifest = saved.manifest
    timings = manifest.get("timings", {})
    run = {
        "finished": manifest.get("created"),
        "time": ", ".join(f"{step} {seconds:,.1f} s" for step, seconds in timings.items()) or None,
        "engine": manifest.get("engine"),
        "sparkbmf": manifest.get("sparkbmf"),
    }
    options = tag("details", tag("summary", "Options"), facts(manifest["options"]))
    return section("How it was made", "", facts(run), options)
