import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from sparkbmf.engine.local import LocalEngine
from sparkbmf.errors import InputError
from sparkbmf.nmf import cells, neighbours
from sparkbmf.nmf.graphs import connect
from sparkbmf.nmf.lasso import lasso_weights
from sparkbmf.nmf.options import NmfOptions
from tests.nmf import oracle
from tests.nmf.samples import classed_rows, dataset, sparse_rows


def connected(X, blocks=3, edges=None, **options):
    """The mixed graph as a dense matrix in the order of the rows, and the reported recall."""
    with LocalEngine() as engine:
        data = dataset(engine, X, blocks, **options)
        graph = connect(data, data.sample(), edges and engine.from_arrow(pa.table(edges)))
        blocks = graph.blocks.collect(lambda block, _: block, None)
    row_at = {
        a: row for b in blocks for a, row in zip(b.addresses, b.rows.ids.to_pylist(), strict=True)
    }
    weights = np.zeros((X.shape[0], X.shape[0]))
    for block in blocks:
        targets = np.array([row_at[address] for address in block.links.targets], int)
        weights[np.ix_(targets, block.rows.ids)] = block.links.weights.toarray()
    return weights, graph.recall


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(cells, "EXACT_UP_TO_ROWS", 100)
    monkeypatch.setattr(cells, "_ROWS_PER_CELL", 40)


@pytest.mark.parametrize("graphs", ["neighbour", "heat", "sparse", "lowrank", "heat:1, sparse:3"])
@pytest.mark.parametrize("n_rows", [4, 70, 600])
def test_graphs_match_their_definitions(graphs, n_rows):
    X, options = classed_rows(n_rows, 40)[0], NmfOptions(rank=3 + (n_rows > 4), graphs=graphs)
    weights, recall = connected(X, rank=options.rank, graphs=graphs)
    np.testing.assert_allclose(
        weights, oracle.affinity(oracle.scaled(X, options), options), atol=2e-3
    )
    assert recall == 1


def test_graphs_of_sparse_rows_match_too():
    X, options = sparse_rows(), NmfOptions()
    expected = oracle.affinity(oracle.scaled(X.toarray(), options), options)
    np.testing.assert_allclose(connected(X)[0], expected, atol=1e-4)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_the_lasso_is_solved_where_neighbours_repeat_and_outnumber_features(kind):
    X = np.repeat(classed_rows(20, 5)[0], 2, axis=0)
    weights = lasso_weights(kind(X), np.array([0]), np.arange(2, 40)[None])[0]
    expected = oracle.lasso_weights(X[0].astype(float), X[2:].astype(float))
    np.testing.assert_allclose(weights @ X[2:], expected @ X[2:], atol=1e-4)


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize(
    "X", [classed_rows(1000, 20, 10)[0], sparse_rows(1000)], ids=["dense", "csr"]
)
def test_approximate_search_reports_its_recall_and_more_overlap_raises_it(X):
    rows = oracle.scaled(X.toarray() if sparse.issparse(X) else X, NmfOptions())
    true = oracle.nearest(rows, 5)[0]
    found = []
    for overlap in (1, 8):
        weights, recall = connected(X, graphs="neighbour", overlap=overlap)
        found.append((weights[true] > 0).mean())
        assert recall == pytest.approx(found[-1], abs=0.05)
    assert found[0] + 0.05 < found[1]
    assert found[1] > 0.75


@pytest.mark.usefixtures("small_cells")
def test_approximate_graphs_do_not_depend_on_the_blocks():
    X = classed_rows(800, 20, 10)[0]
    first, second = (connected(X, n, graphs="heat,sparse,lowrank", overlap=2) for n in (1, 7))
    np.testing.assert_allclose(first[0], second[0], atol=1e-5)
    assert first[1] == second[1] < 1


@pytest.mark.usefixtures("small_cells")
def test_copies_of_one_row_link_to_each_other_and_not_to_themselves(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_CANDIDATES", 50)
    weights, recall = connected(np.ones((300, 4), np.float32))
    assert not np.diag(weights).any()
    assert (weights.sum(axis=0) > 0).all()
    assert recall == 1


def test_empty_rows_have_no_links():
    X = sparse_rows().toarray()
    X[::7] = 0
    weights, _ = connected(X, graphs="neighbour,heat,sparse,lowrank")
    np.testing.assert_array_equal(weights.any(axis=0), X.any(axis=1))


def test_an_edge_table_is_made_symmetric_and_mixed_with_other_graphs():
    X, options = classed_rows()[0], NmfOptions(graphs="edges:2,heat")
    given = sparse.random_array((60, 60), density=0.03, random_state=0) + sparse.eye_array(60)
    lines = given.tocoo()
    edges = {"source": lines.row, "target": lines.col.astype(np.uint8), "weight": lines.data}
    twice = {name: np.tile(values, 2) for name, values in edges.items()}
    expected = oracle.affinity(oracle.scaled(X, options), options, given.toarray())
    np.testing.assert_allclose(
        connected(X, 7, twice, graphs=options.graphs)[0], expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ({"source": [0], "target": [77]}, "names the row 77, which the input lacks"),
        ({"source": ["x"], "target": ["y"]}, "names the row 'x'|same type"),
        ({"source": [0, None], "target": [1, 2]}, "null id"),
        ({"source": [0], "target": [1], "weight": [-1]}, "from 0 to 1 has the weight -1"),
        ({"source": [0], "target": [1], "weight": [None]}, "weight nan"),
        ({"source": [0], "target": [1], "weight": ["high"]}, "must be numbers"),
        ({"from": [0], "to": [1]}, "needs the fields 'source' and 'target'"),
        ({"source": np.arange(0), "target": np.arange(0)}, "no lines"),
        (None, "give the edge table"),
    ],
)
def test_a_bad_edge_table_is_refused(edges, message):
    with pytest.raises(InputError, match=message):
        connected(classed_rows()[0], edges=edges, graphs="edges")


def test_an_edge_table_is_not_ignored_in_silence():
    with pytest.raises(InputError, match="leave it out"):
        connected(classed_rows()[0], edges={"source": [0], "target": [1]}, graphs="heat")
