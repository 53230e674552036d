import ast
from pathlib import Path

import sparkbmf

PACKAGE = Path(sparkbmf.__file__).parent
LAYERS = [
    {"errors", "jit", "options", "progress"},
    {"blocks"},
    {"engine"},
    {"io", "boolean", "nmf"},
    {"multilabel"},
    {"report"},
    {"cli", "ml", "estimators"},
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}
METHODS = {"boolean", "multilabel", "nmf"}


def imports():
    """(file, its part of the package, the dotted name that it imports)"""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())) if part in HEIGHTS else ():
            if isinstance(node, ast.ImportFrom):
                yield from ((path, part, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path, part, alias.name) for alias in node.names)


def test_every_part_has_a_layer():
    assert {path.stem for path in PACKAGE.iterdir() if path.stem[0] != "_"} == {*HEIGHTS, "py"}


def test_imports_point_down():
    for path, part, name in imports():
        package, target = [*name.split("."), ""][:2]
        if package == "sparkbmf" and target in HEIGHTS and target != part:
            assert HEIGHTS[target] < max(HEIGHTS[part], 1), f"{path} imports {name}"


def test_methods_know_neither_spark_nor_files():
    for path, part, name in imports():
        if part in METHODS:
            assert not name.startswith(("pyspark", "sparkbmf.engine.spark", "sparkbmf.io")), path
