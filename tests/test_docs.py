import re
import tomllib
from pathlib import Path

import pytest

from tests.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"spark": spark}
    for example in examples(page):
        # The JVM keeps the folder that it started in.
        exec(example.replace('save("', f'save("{tmp_path}/'), names)
    assert len(names) > 2


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]


def test_the_boolean_configs_work_in_turn(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("generate", "factorize", "factorize-nightly", "transform"):
        config = ROOT / "conf" / f"{name}.toml"
        assert cli(name.split("-")[0], "--config", config)[0] == 0
        assert Path(tomllib.loads(config.read_text())["output"]).is_dir()
