"""The pages in a real browser, at the widths of a laptop and of a phone."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

BROWSERS = [
    os.environ.get("CHROMIUM", "chromium"),
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PROBE = """
<script>
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    page.querySelectorAll("details").forEach(details => details.open = true);
    seen[frame.id] = {
      title: page.title,
      text: page.body.innerText,
      scripts: page.scripts.length,
      images: [...page.images].map(image => image.naturalWidth),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
  }
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>
"""
WIDTHS = [1280, 360]


@pytest.fixture(scope="module")
def seen(reports, tmp_path_factory):
    """What one run of the browser finds in a frame for each report and width."""
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert browser, "Chromium is missing: run scripts/ensure-chromium.sh"
    folder = tmp_path_factory.mktemp("browser")
    frames = [
        f'<iframe id="{kind} {width}" width={width} '
        f'srcdoc="{html.escape(path.read_text("utf-8"))}"></iframe>'
        for kind, path in reports.items()
        for width in WIDTHS
    ]
    page = folder / "page.html"
    page.write_text('<meta charset="utf-8">' + PROBE + "".join(frames), "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS, *as_root, f"--user-data-dir={folder}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search("<pre>({.*)</pre>", dom.stdout)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", ["boolean", "factors", "glocal", "nmf"])
def test_names_stay_text_and_the_page_fits(seen, hostile_names, kind, width):
    page = seen[f"{kind} {width}"]
    assert all(name in page["text"] for name in hostile_names)
    assert page["scripts"] == 0
    assert page["title"].endswith(" of <i>data.csv")
    assert len(page["images"]) == (kind != "nmf")
    assert all(page["images"])
    assert page["overflow"] == 0
