import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparkbmf import BooleanMF, FactorClassifier, GraphNMF
from sparkbmf.report.charts import line_chart
from sparkbmf.report.markup import tag
from sparkbmf.report.parts import percent


@pytest.fixture
def page_of(cli, tmp_path):
    def page_of(model):
        model.save(tmp_path / "model", overwrite=True)
        assert cli("report", tmp_path / "model")[0] == 0
        return (tmp_path / "model/report.html").read_text("utf-8")

    return page_of


def headings(page):
    return re.findall("<h2>(.*?)</h2>", page)[:-1]


def figures(page):
    return dict(re.findall("<span>([^<]*)</span><strong>([^<]*)</strong>", page))


def test_each_kind_has_its_sections_and_needs_no_other_file(reports):
    pages = {kind: path.read_text("utf-8") for kind, path in reports.items()}
    assert {kind: headings(page) for kind, page in pages.items()} == {
        "boolean": [
            "The matrix, ordered by pattern",
            "Patterns",
            "Error against rank",
            "Worst-covered columns",
        ],
        "factors": ["Metrics", "Labels", "Label correlations", "Label patterns"],
        "glocal": ["Metrics", "Labels", "Label correlations"],
        "nmf": ["Basis", "Convergence"],
    }
    assert not any(re.search('(src|href)="(?!data:)|url\\(', page) for page in pages.values())


def test_the_headline_figures(reports):
    # Three groups of 40 rows with two labels each, and one row that lacks its second label.
    assert figures(reports["boolean"].read_text("utf-8")) == {
        "Error": "1",
        "Trivial baseline": "119",
        "Recall": "99.6%",
        "Precision": "100%",
    }
    manifest = json.loads(reports["glocal"].with_name("manifest.json").read_text("utf-8"))
    lrap = figures(reports["glocal"].read_text("utf-8"))["LRAP"]
    assert float(lrap) == pytest.approx(manifest["metrics"]["lrap"], abs=5e-4)


@pytest.mark.parametrize(
    "X", [np.zeros((3, 3)), np.ones((1, 1)), np.eye(4), np.full((2, 2), np.nan), np.ones((5, 1))]
)
def test_degenerate_boolean_models(page_of, X):
    assert figures(page_of(BooleanMF(rank=5, method="asso").fit(X)))["Error"] == "0"


def test_a_classifier_with_constant_labels(page_of):
    labels = pd.DataFrame({"never": 0, "always": 1, "half": np.arange(12) % 2})
    page = page_of(FactorClassifier().fit(np.eye(2)[labels["half"]], labels))
    assert "never" in page
    assert "nan" not in re.sub("<[^>]*>", " ", page).split()


def test_a_huge_model_gives_a_small_page(page_of):
    blocks = sparse.block_diag([np.ones((2, 100), np.int8)] * 300, "csr")
    page = page_of(BooleanMF(rank=300, method="asso", tau=0.9).fit(blocks))
    assert "100 more are in the model" in page
    assert len(page) < 500_000


def test_a_basis_is_drawn_only_if_it_looks_like_images(page_of):
    random = np.random.default_rng(0)
    stripes = np.tile(random.random((40, 1, 8)), (1, 8, 1)).reshape(40, 64)
    assert page_of(GraphNMF(rank=3).fit(stripes)).count("<img") == 3
    assert "Top features" in page_of(GraphNMF(rank=3).fit(random.random((40, 64))))
    assert figures(page_of(GraphNMF(rank=3).fit(np.zeros((5, 4)))))["Relative error"] == "0%"


def test_a_report_does_not_stop_a_model_from_being_replaced(cli, tmp_path):
    (tmp_path / "p.csv").write_text("row,col\na,x\nb,y\n")
    factorize = ("factorize", tmp_path / "p.csv", tmp_path / "model", "--method", "asso", "--rank")
    assert cli(*factorize, 1)[0] == cli("report", tmp_path / "model")[0] == 0
    assert cli(*factorize, 2, "--overwrite")[0] == 0
    assert not (tmp_path / "model/report.html").exists()


def test_only_a_model_has_a_report(cli, tmp_path):
    status, _, message = cli("report", tmp_path)
    assert (status, "not a complete sparkbmf result" in message) == (2, True)


def test_text_and_attributes_are_escaped():
    assert (
        tag("p", "<", [tag("b", "&"), None], title='"') == '<p title="&quot;">&lt;<b>&amp;</b></p>'
    )


def test_a_share_never_rounds_to_all_or_nothing():
    shares = [0, 1e-9, 0.5, 1 - 1e-9, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "50.0%", ">99.9%", "100%"]


@pytest.mark.parametrize(
    "values", [[0], [5.0, 5.0], [1e-12, 1e-13], [3e9, 1.0], range(5000, 0, -1)]
)
@pytest.mark.parametrize("from_zero", [True, False])
def test_a_line_stays_inside_its_chart(values, from_zero):
    chart = line_chart({"covered": list(values)}, "pass", from_zero=from_zero)
    numbers = np.array(re.split("[ ,]", re.search('points="(.*?)"', chart)[1]), float)
    assert 0 <= numbers.min() <= numbers.max() <= 100
    assert len(chart) < 10_000
