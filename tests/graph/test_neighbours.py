"""Graphs in the forms that users hold them, and joining data to their areas."""

import pickle

import libpysal
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import gpustat as gs
from gpustat._graph.graphs import as_neighbours
from gpustat._graph.matching import match
from gpustat.car import Neighbours
from tests.support.common import run_python

IDS = ["c", "a", "d", "b"]
LISTS = {"c": ["a"], "a": ["c", "b"], "d": [], "b": ["a"]}
MATRIX = np.array([[0, 1, 0, 0], [1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]])
FRAME = pd.DataFrame(MATRIX, IDS, IDS)


def pysal(lists=LISTS, weights=None):
    return libpysal.weights.W(lists, weights, id_order=list(lists), silence_warnings=True)


def dense(W, symmetrize=False):
    return as_neighbours(W, symmetrize).matrix.toarray()


def test_neighbours_describe_themselves():
    graph = Neighbours([[9, 2, 1, 0], [2, 0, 0, 0], [0] * 4, [0] * 4], np.array(IDS))
    assert (len(graph), graph.islands) == (4, ["b"])
    assert repr(graph) == (
        "<Neighbours: 4 areas ('c', 'a', 'd' and 1 more), 1 two-way link, 1 one-way link, "
        "1 island ('b'), weights from 1 to 2>"
    )
    copy = pickle.loads(pickle.dumps(graph))
    assert (repr(copy), copy._is_labelled) == (repr(graph), True)
    assert_array_equal(copy.matrix.toarray(), graph.matrix.toarray())


@pytest.mark.parametrize(
    ("matrix", "ids", "error", "message"),
    [
        (np.ones((2, 3)), None, ValueError, r"shape is \(2, 3\)"),
        (np.ones((0, 0)), None, ValueError, r"shape is \(0, 0\)"),
        ([1, 0], None, ValueError, r"shape is \(2,\)"),
        (sparse.eye_array(2) * 1j, None, TypeError, "real numbers"),
        (MATRIX, [1, 2], ValueError, "4 areas, but ids has 2"),
        (MATRIX, "abcd", TypeError, "ids must be a sequence"),
        (MATRIX, [1, 2, 2, 3], ValueError, "repeated: 2"),
        (MATRIX, [1, np.nan, 2, 3], ValueError, "position 1 is missing"),
        (np.where(MATRIX, np.nan, 0), IDS, ValueError, "from 'c' to 'a' has nan$"),
        (np.diag(MATRIX.sum(0)) - MATRIX, IDS, ValueError, "'a' has -1.*gs.car.matrix"),
    ],
)
def test_neighbours_refuse(matrix, ids, error, message):
    with pytest.raises(error, match=message):
        Neighbours(matrix, ids)


@pytest.mark.parametrize(
    "make",
    [
        np.array,
        np.ndarray.tolist,
        gs.asarray,
        pd.DataFrame,
        Neighbours,
        lambda m: m.astype(bool),
        lambda m: m.astype(np.float16),
        lambda m: m + np.diag([np.inf, np.nan, -1, 1]),
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.dok_array,
        sparse.lil_array,
        sparse.dia_array,
    ],
)
def test_bare_matrices(make):
    graph = as_neighbours(make(MATRIX), False)
    assert (graph.ids, graph._is_labelled) == ([0, 1, 2, 3], False)
    assert isinstance(graph.matrix, sparse.csr_array)
    assert graph.matrix.dtype == np.float64
    assert_array_equal(graph.matrix.toarray(), MATRIX)


@pytest.mark.parametrize(
    "make",
    [
        lambda: LISTS,
        lambda: {a: dict.fromkeys(to, 1.0) for a, to in LISTS.items()},
        lambda: Neighbours(MATRIX, IDS),
        lambda: FRAME,
        lambda: FRAME[sorted(IDS)],
        lambda: FRAME.reset_index(drop=True),
        lambda: pd.DataFrame(MATRIX, IDS),
        lambda: nx.Graph(LISTS),
        lambda: nx.DiGraph(LISTS),
        lambda: nx.MultiGraph(LISTS),
        pysal,
        lambda: libpysal.graph.Graph.from_dicts(LISTS),
    ],
)
def test_labelled_graphs(make):
    graph = as_neighbours(make(), False)
    assert (graph.ids, graph.islands, graph._is_labelled) == (IDS, ["d"], True)
    assert_array_equal(graph.matrix.toarray(), MATRIX)


def test_a_frames_columns_are_matched_to_its_index():
    frame = pd.DataFrame([[2, 0], [0, 2]], [7, 5], ["5", "7"])
    assert_array_equal(dense(frame), [[0, 2], [2, 0]])
    with pytest.raises(ValueError, match="header has 1 label not in the graph: 'X5'"):
        dense(frame.rename(columns={"5": "X5"}))
    with pytest.raises(ValueError, match="ids belong in its index"):
        dense(frame.reset_index())


def test_a_path_is_read(tmp_path):
    path = tmp_path / "areas.gal"
    path.write_text("2\n20 1\n10\n10 1\n20\n")
    for W in [path, str(path), as_neighbours(path, False)]:
        graph = as_neighbours(W, False)
        assert (graph.ids, graph.matrix.nnz, graph._is_reordered) == ([10, 20], 2, True)


def test_networkx_weights_and_nodes():
    grid = nx.grid_2d_graph(2, 3)
    grid[0, 0][0, 1]["weight"] = 2.5
    assert as_neighbours(grid, False).ids == list(grid)
    assert_array_equal(dense(grid), nx.to_numpy_array(grid))
    parallel = nx.MultiGraph([(0, 1), (0, 1), (1, 2, {"weight": 2}), (1, 2, {"weight": 3})])
    assert_array_equal(dense(parallel), [[0, 1, 0], [1, 0, 5], [0, 5, 0]])


@pytest.mark.parametrize(
    ("W", "message"),
    [
        (None, "W must be Neighbours, a matrix"),
        ({"a": "b"}, "the neighbours of 'a' must be a list"),
        ({"a": {"b": "far"}}, "from 'a' to 'b' has 'far'"),
    ],
)
def test_what_is_no_graph_is_refused(W, message):
    with pytest.raises(TypeError, match=message):
        dense(W)


def test_one_way_links():
    W = {"a": {"b": 1, "c": 4}, "b": {"a": 2, "c": 1}}
    with pytest.raises(ValueError, match=r"2 one-way links: 'a' lists 'c'.*symmetrize=True"):
        dense(W)
    assert_array_equal(dense(W, True), [[0, 1.5, 4], [1.5, 0, 1], [4, 1, 0]])


def test_standardised_rows_are_refused():
    W = pysal()
    W.transform = "r"
    with pytest.raises(ValueError, match=r"2 links .* 'c' to 'a' it is 1, .*0.5.*symmetrize=True"):
        dense(W)
    assert_array_equal(dense(W, True), 0.75 * MATRIX)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e308])
def test_rounding_is_forgiven_at_any_scale(scale):
    matrix = dense(scale * np.array([[0, 1], [1 + 1e-7, 0]]))
    assert matrix[0, 1] == matrix[1, 0] == pytest.approx(scale, abs=0, rel=1e-6)
    with pytest.raises(ValueError, match="depends on the direction"):
        dense(scale * np.array([[0, 1], [1.001, 0]]))


def test_a_graph_without_links():
    assert as_neighbours({1: [], 2: []}, False).islands == [1, 2]


@pytest.mark.filterwarnings("ignore:DBF relating")
def test_libpysal_does_not_smuggle_in_distances(tmp_path):
    path = tmp_path / "areas.gwt"
    path.write_text("0 3 a b\n1 2 5\n2 1 5\n2 3 7\n3 2 7\n")
    W = libpysal.io.open(str(path)).read()
    with pytest.raises(ValueError, match=r"GWT file.*distances"):
        dense(W)
    W.transform = "b"
    assert dense(W).sum() == 4
    with pytest.warns(gs.DataWarning, match="used as weights"):
        assert dense(libpysal.graph.read_gwt(path)).sum() == 24


def test_the_callers_object_is_left_alone():
    matrix = sparse.csr_array(([5.0, 2.0, 0.0], [0, 1, 0], [0, 2, 3]), shape=(2, 2))
    original = Neighbours(matrix, ["a", "b"])
    for W in [matrix, original]:
        graph = as_neighbours(W, True)
        graph.matrix.data[:] = 9
        graph.ids.reverse()
    assert matrix.data.tolist() == [5, 2, 0]
    assert (original.ids, original.matrix.data.tolist()) == (["a", "b"], [2])


def test_other_packages_are_imported_only_when_needed():
    script = """
        import sys, gpustat._graph.graphs
        print({"scipy", "pandas", "networkx", "libpysal"} & set(sys.modules))
    """
    assert run_python(script) == "set()"


@pytest.mark.parametrize("ids", [[1001, 1003, 37001], ["01001", "01003", "37001"]])
@pytest.mark.parametrize(
    "labels",
    [[37001, 1001], [37001.0, 1001.0], ["37001", "01001"], [" 37001.0", "1001 "]],
)
def test_spellings_of_a_number_match(ids, labels):
    for index in [pd.Index(labels), pd.CategoricalIndex(labels)]:
        rows = match(ids, index, "y")
        assert (rows.tolist(), rows.dtype) == ([1, -1, 0], np.intp)


def test_an_exact_match_comes_first():
    assert match(["01", "1", "x"], pd.Index(["x ", "1", "01"]), "y").tolist() == [2, 1, 0]
    assert match([(0, 1), (0, 0)], pd.Index([(0, 0), (0, 1)]), "y").tolist() == [1, 0]


@pytest.mark.parametrize(
    ("ids", "labels", "message"),
    [
        ([1, 2, 3], [1, 7, 2.5], "y has 2 labels not in the graph: 7.0, 2.5.* no data are 2, 3$"),
        ([1, 2, 3], range(3), r"graph: 0\..* are 3.*set the index.*to_numpy\(\)"),
        (["01", "1"], [1], "label 1, which could be any of '01', '1'"),
        ([1, 2], [2, 2], "y has repeated labels: 2"),
        ([1, 2], ["2", "02"], "'2' and '02' both stand for 2"),
        ([1, 2], [1, None], "y has a missing label, at position 1"),
    ],
)
def test_labels_that_do_not_match(ids, labels, message):
    with pytest.raises(ValueError, match=message):
        match(ids, pd.Index(labels), "y")
