"""The header of an ARFF file: its attributes, and which of them are labels."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from sparkbmf.errors import InputError
from sparkbmf.io.formats.files import File
from sparkbmf.io.formats.options import FormatOptions

QUOTED_OR_COMMENT = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|%.*""")
SPECIAL = " \t,{}?"
SHIELD = {ord(char): 0xF0000 + ord(char) for char in SPECIAL}  # Unicode's private-use plane.
UNSHIELD = {shielded: char for char, shielded in SHIELD.items()}
EMPTY = chr(0xF0000)

ATTRIBUTE = re.compile(r"@attribute\s+([^\s{]+)\s*(?:\{(.*)\}|(\w+).*)", re.IGNORECASE)
MEKA_LABELS = re.compile(r"-C\s+(-?[0-9]{1,18})")
SPLIT_SUFFIX = re.compile(r"[-_.]?(train|test|tra|tst)\w*$", re.IGNORECASE)


@dataclass(frozen=True)
class Attribute:
    name: str
    values: list[str] | None  # Those of a nominal attribute, still shielded.
    is_text: bool = False


@dataclass(frozen=True)
class Header:
    relation: str
    attributes: list[Attribute]
    data_line: int


def shield(text: str) -> str:
    """Drop comments and quotes, and mask quoted text that would pass for ARFF's own marks."""

    def replace(match: re.Match[str]) -> str:
        if match[0].startswith("%"):
            return ""
        return re.sub(r"\\(['\"%\\])", r"\1", match[0][1:-1]).translate(SHIELD) or EMPTY

    return QUOTED_OR_COMMENT.sub(replace, text) if any(c in text for c in "'\"%") else text


def unshield(text: str) -> str:
    return text.translate(UNSHIELD).replace(EMPTY, "")


def read_header(file: File) -> Header:
    relation = ""
    attributes: list[Attribute] = []
    for chunk in file.chunks():
        for number, line in enumerate(chunk.lines(), chunk.first_line):
            line = shield(line).strip()
            if line.lower() == "@data":
                _check_names(attributes)
                return Header(relation, attributes, number + 1)
            if line.lower().startswith("@relation"):
                relation = unshield(line)
            elif line:
                attributes.append(_parse_attribute(line, number))
    raise InputError("It has no @data line. Is it a complete ARFF file?")


def _parse_attribute(line: str, number: int) -> Attribute:
    if match := ATTRIBUTE.fullmatch(line):
        name, values, kind = unshield(match[1]), match[2], (match[3] or "").lower()
        if values is not None:
            return Attribute(name, list(dict.fromkeys(v.strip() for v in values.split(","))))
        if kind in ("numeric", "real", "integer", "string", "date"):
            return Attribute(name, None, is_text=kind in ("string", "date"))
    raise InputError(
        f"Line {number} ({unshield(line)[:60]!r}) is not a numeric, nominal, string or date "
        "attribute. Correct or remove it."
    )


def _check_names(attributes: list[Attribute]) -> None:
    if not attributes:
        raise InputError("It declares no attributes. Is it a complete ARFF file?")
    name, count = Counter(attribute.name for attribute in attributes).most_common(1)[0]
    if count > 1:
        raise InputError(f"It declares the attribute {name!r} {count} times. Rename them.")


def find_labels(file: File, header: Header, options: FormatOptions) -> tuple[list[int], str]:
    """The positions of the labels, and who says so: an option, Mulan's XML file or MEKA's -C."""
    names = [attribute.name for attribute in header.attributes]
    if options.label_count is not None:
        return _counted(options.label_count, len(names)), "--label-count"
    if xml := Path(options.label_file) if options.label_file else _find_xml(file):
        labels = _read_xml(xml)
        if missing := sorted(labels - set(names)):
            raise InputError(
                f"{xml.name} lists the label {missing[0]!r}, which is not an attribute. "
                "Name the right file with --label-file."
            )
        return [index for index, name in enumerate(names) if name in labels], xml.name
    if meka := MEKA_LABELS.search(header.relation):
        return _counted(int(meka[1]), len(names)), f"the relation's -C {meka[1]}"
    return [], ""


def _counted(count: int, n_attributes: int) -> list[int]:
    if abs(count) > n_attributes:
        raise InputError(
            f"It has {n_attributes:,} attributes, so {abs(count):,} cannot be labels. "
            "Pass --label-count N for the first N, or -N for the last N."
        )
    return list(range(count) if count >= 0 else range(n_attributes + count, n_attributes))


def xml_names(name: str) -> list[str]:
    """What Mulan calls the label file of `name`: yeast.xml for yeast-train.arff.gz."""
    stem = re.sub(r"\.arff(\.\w+)?$", "", name, flags=re.IGNORECASE)
    return [f"{stem}.xml", f"{SPLIT_SUFFIX.sub('', stem)}.xml"]


def _find_xml(file: File) -> Path | None:
    paths = map(file.path.with_name, xml_names(file.path.name))
    return next((path for path in paths if path.is_file()), None)


def _read_xml(path: Path) -> set[str]:
    try:
        elements = ElementTree.parse(path).iterfind(".//{*}label")
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"The label file {path} cannot be read: {error}.") from None
    if labels := {element.get("name", "") for element in elements}:
        return labels
    raise InputError(f"{path} has no <label> elements. Name Mulan's file with --label-file.")
