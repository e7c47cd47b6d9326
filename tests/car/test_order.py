"""A CAR model's results follow y's rows, and y needs labels where the areas have two orders."""

import pickle

import libpysal
import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat import car
from tests.support.car import AREAS, IDS, LINKS, assert_same, sample, walk

matplotlib.use("Agg")
RNG = np.random.default_rng(0)
Y, X = RNG.normal(size=(2, 4, 3, 12))
YEARS, AGES = [2001, 2002, 2003, 2004], [10, 20, 30]
MOMENTS = ("phi_mean", "phi_sd", "fitted_mean", "fitted_sd")


def results(post):
    """Return every result that has a value for each cell, with a first axis of draws."""
    moments = [np.asarray(getattr(post, name))[None] for name in MOMENTS]
    return [*moments, post.phi(), post.predict(), post.predict(which="mean")]


def reopened(post, way, folder):
    if way == "file":
        post.save(folder / "post")
        return gs.load(folder / "post")
    return pickle.loads(pickle.dumps(post)) if way == "pickle" else post


@pytest.mark.parametrize("way", ["fresh", "file", "pickle"])
@pytest.mark.parametrize(
    ("structures", "levels"),
    [
        ([AREAS], [IDS]),
        ([car.leroux(AREAS)], [IDS]),
        ([car.rw1(3), AREAS], [AGES, IDS]),
        ([car.grid(3, 12)], [AGES, range(12)]),
        ([car.rw2(4), car.rw1(3), AREAS], [YEARS, AGES, IDS]),
    ],
    ids=str,
)
def test_results_follow_the_rows_of_a_long_table(structures, levels, way, tmp_path):
    index = pd.MultiIndex.from_product(levels) if len(levels) > 1 else pd.Index(IDS)
    y, x = (pd.Series(values.ravel()[: len(index)], index) for values in (Y, X))
    absent = [2, 7]
    rows = RNG.permutation(np.delete(np.arange(len(y)), absent))
    gappy = np.where(np.isin(np.arange(len(y)), absent), np.nan, y)
    plain = sample(gappy, structures, draws=20, X=x.to_numpy())
    post = reopened(sample(y.iloc[rows], structures, draws=20, X=x[::-1]), way, tmp_path)
    for actual, expected in zip(results(post), results(plain), strict=True):
        assert_allclose(actual, expected[:, [*rows, *absent]], atol=1e-8)
    assert list(post.fitted_sd.index) == list(index[[*rows, *absent]])


@pytest.mark.parametrize("way", ["fresh", "file"])
def test_results_follow_both_axes_of_a_frame(way, tmp_path):
    chain = car.graph({"a": ["b"], "b": ["a", "c"], "c": ["b"]})
    rows, columns = [2, 0, 1], [*RNG.permutation(np.arange(1, 12)), 0]
    y = pd.DataFrame(Y[0], list("abc"), IDS)
    structures = [car.leroux(chain), AREAS]
    plain = sample(np.where(np.arange(12), Y[0], np.nan), structures, draws=20)
    post = reopened(sample(y.iloc[rows, columns[:-1]], structures, draws=20), way, tmp_path)
    for actual, expected in zip(results(post), results(plain), strict=True):
        assert_allclose(actual, expected[:, rows][:, :, columns], atol=1e-8)
    assert list(post.phi_mean.index) == list("cab")
    assert list(post.phi_mean.columns) == list(y.columns[columns])


def test_an_x_in_the_shape_of_the_cells_is_refused_beside_shuffled_rows():
    y, structures = pd.DataFrame(Y[0], AGES, IDS).stack(), [car.rw1(3), AREAS]
    assert_same(sample(y, structures, draws=9, X=X[0]), sample(Y[0], structures, draws=9, X=X[0]))
    with pytest.raises(ValueError, match="needs a row for each of y's 36 values"):
        gs.CAR(y[::-1], structures, X=X[0])


def test_a_map_puts_each_value_on_its_area():
    y, places = pd.Series(Y[0, 0], IDS), RNG.normal(size=(12, 2))
    post = sample(y.iloc[:0:-1], AREAS, draws=20)
    labelled = xr.DataArray(places, {"area": IDS}, ("area", "xy")).roll(area=5, roll_coords=True)
    for points in (
        labelled.to_pandas(),
        labelled,
        labelled.T,
        xr.Dataset({"x": labelled[:, 0], "y": labelled[:, 1]}),
        labelled.rename(area="fips").swap_dims(fips="row"),
    ):
        figure = post.plot(points=points)
        dots = figure.axes[1].collections[-1]
        assert_allclose(dots.get_offsets(), places)
        assert_allclose(dots.get_array(), post.fitted_mean[IDS])
        matplotlib.pyplot.close(figure)
    with pytest.raises(ValueError, match="a position is ambiguous"):
        sample(y.iloc[1:], AREAS, draws=9).plot(points=places)


def chain(ids):
    return {a: [ids[j] for j in (i - 1, i + 1) if 0 <= j < len(ids)] for i, a in enumerate(ids)}


def links(ids):
    return [(a, b) for a, listed in chain(ids).items() for b in listed]


def records(ids, separator):
    lines = (f"{a} {len(to)}{separator}{' '.join(map(str, to))}\n" for a, to in chain(ids).items())
    return f"{len(ids)}\n{''.join(lines)}"


def frame(ids):
    return pd.DataFrame(np.eye(len(ids), k=1) + np.eye(len(ids), k=-1), ids, ids)


SOURCES = {
    "gal": lambda ids: records(ids, "\n"),
    "inla": lambda ids: records(ids, " "),
    "gwt": lambda ids: f"0 {len(ids)} a b\n" + "".join(f"{a} {b} 1\n" for a, b in links(ids)),
    "edges": lambda ids: "from,to\n" + "".join(f"{a},{b}\n" for a, b in links(ids)),
    "dict": chain,
    "networkx": lambda ids: nx.Graph(links(ids)),
    "libpysal W": lambda ids: libpysal.weights.W(chain(ids), id_order=ids),
    "libpysal Graph": lambda ids: libpysal.graph.Graph.from_dicts(chain(ids)),
    "frame": frame,
    "DataArray": lambda ids: xr.DataArray(frame(ids)),
    "Neighbours": lambda ids: car.Neighbours(frame(ids).to_numpy(), ids),
    "matrix": lambda ids: car.matrix(pd.DataFrame(walk(len(ids), 2), ids, ids)),
}


def structure_of(source, ids, folder):
    graph_source = SOURCES[source](ids)
    if isinstance(graph_source, str):
        (folder / "areas").write_text(graph_source)
        graph_source = car.read_neighbours(folder / "areas")
    return graph_source if isinstance(graph_source, car.Structure) else car.graph(graph_source)


@pytest.mark.parametrize("ids", [[9, 10, 30, 31, 200], list("abcde"), [1, 2, 3, 4, 5]], ids=str)
@pytest.mark.parametrize("source", SOURCES)
def test_y_needs_labels_unless_the_graph_is_sorted(source, ids, tmp_path):
    y, prior = Y[0, 0, :5], gs.priors.Gamma(1, 1)
    expected = sample(y, structure_of(source, ids, tmp_path), draws=20, prior=prior)
    mixed = [ids[at] for at in (2, 0, 4, 1, 3)]
    structure = structure_of(source, mixed, tmp_path)
    post = sample(pd.Series(y, mixed), structure, draws=20, prior=prior)
    assert_allclose(post.phi_mean, expected.phi_mean, atol=1e-8)
    for bare, structures in [
        (y, [structure]),
        (xr.DataArray(y), [car.leroux(structure)]),
        (Y[0, :, :5], [car.rw1(3), structure]),
        (pd.Series(Y[0, :, :5].ravel()), [car.rw1(3), structure]),
    ]:
        with pytest.raises(ValueError, match=r"y has no labels.*Series\(y, index=ids\)"):
            gs.CAR(bare, structures)


def test_scattered_links_between_row_numbers_give_no_order_of_their_own(tmp_path):
    (path := tmp_path / "links.csv").write_text("from,to\n3,1\n2,4\n3,2\n")
    y, graph = Y[0, 0, :4], car.graph(path)
    assert_same(sample(y, graph, draws=9), sample(pd.Series(y, [1, 2, 3, 4]), graph, draws=9))
    path.write_text("from,to\n30,10\n20,40\n30,20\n")
    with pytest.raises(ValueError, match="y has no labels"):
        gs.CAR(y, car.graph(path))


def test_what_counts_as_sorted():
    for ids in (
        ["a2", "a10", "a11"],
        ["a10", "a11", "a2"],
        ["08", "9", "10"],
        [(0, 1), (0, 2), (1, 0)],
    ):
        assert "3 cells" in repr(gs.CAR([1, 2, 4], car.graph(chain(ids))))
    for ids in (["1", "10", "2"], [3, 2, 1], [2, "1a", 3]):
        with pytest.raises(ValueError, match="y has no labels"):
            gs.CAR([1, 2, 4], car.graph(chain(ids)))


def test_a_labelled_matrix_has_its_columns_matched_to_its_rows():
    q = pd.DataFrame(walk(12, 2) + np.diag(np.arange(12.0)), IDS, IDS)
    expected = sample(Y[0, 0], car.matrix(q), draws=9)
    for variant in (q.iloc[:, ::-1], xr.DataArray(q.iloc[:, ::-1])):
        assert_same(sample(Y[0, 0], car.matrix(variant), draws=9), expected)
    turned = xr.DataArray(pd.DataFrame(LINKS, IDS, IDS).iloc[:, ::-1])
    assert_same(sample(Y[0, 0], car.graph(turned), draws=9), sample(Y[0, 0], AREAS, draws=9))


def test_labels_out_of_order_along_a_walk_or_a_grid_are_refused():
    y = pd.DataFrame(Y[0], pd.Index([2002, 2001, 2003], name="year"), IDS)
    for variant, structures, axis in [
        (y[IDS[0]], car.rw1(3), 0),
        (y, [car.rw2(3), AREAS], 0),
        (y.T, car.grid(12, 3), 1),
    ]:
        with pytest.raises(ValueError, match=rf"not in order: 2002 .*sort_index\(axis={axis}\)"):
            gs.CAR(variant, structures)
        for rises in (True, False):
            ordered = variant.sort_index(axis=axis, ascending=rises)
            plain = sample(ordered.to_numpy(), structures, draws=9)
            assert_same(sample(ordered, structures, draws=9), plain)
