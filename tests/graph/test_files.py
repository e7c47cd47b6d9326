"""Reading GAL, GWT, INLA, WinBUGS and edge-list files."""

import json
import random
import re
import time
import tracemalloc
import warnings
from pathlib import Path

import libpysal
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

import gpustat as gs
from gpustat.car import read_neighbours

LISTS = {1: [2, 3], 2: [1, 3], 3: [1, 2, 5], 4: [], 5: [3, 6], 6: [5]}
PAIRS = [(a, b) for a, listed in LISTS.items() for b in listed]
ONCE = [(a, b) for a, b in PAIRS if a < b]
NAMES = dict(zip(LISTS, ["Añasco", "Bayamón", "Cataño", "Dorado", "Loíza", "Ponce"], strict=True))


def joined(items, separator=" "):
    return separator.join(map(str, items))


def gal(lists, header="{}"):
    records = "".join(f"{a} {len(to)}\n{joined(to)}\n" for a, to in lists.items())
    return f"{header.format(len(lists))}\n{records}"


def inla(lists):
    return f"{len(lists)}\n" + "".join(f"{joined([a, len(to), *to])}\n" for a, to in lists.items())


def gwt(lists):
    links = "".join(f"{a} {b} 2.5\n" for a, to in lists.items() for b in to)
    return f"0 {len(lists)} layer id\n{links}"


def winbugs(lists):
    num, adj = map(len, lists.values()), [b for to in lists.values() for b in to]
    return (
        f"list(num = c({joined(num, ', ')}),\nadj = c(\n{joined(adj, ', ')}\n),\n"
        f"sumNumNeigh = {len(adj)})\n"
    )


def edges(lists):
    return "from,to\n" + "".join(f"{a},{b}\n" for a, to in lists.items() for b in to or [""])


def table(row, pairs=ONCE):
    return "".join(row.format(a, b, n=n, m=n + 1) + "\n" for n, (a, b) in enumerate(pairs))


def relabelled(label):
    return {label(a): [label(b) for b in to] for a, to in LISTS.items()}


def lists_of(graph):
    rows = graph.matrix.tolil().rows
    return {a: [graph.ids[j] for j in row] for a, row in zip(graph.ids, rows, strict=True)}


def pairs_of(graph):
    return [(a, b) for a, to in lists_of(graph).items() for b in to]


WRITERS = [gal, inla, gwt, winbugs, edges]


@pytest.fixture
def read(tmp_path):
    def read(content, name="areas", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_neighbours(path, **options)

    return read


@pytest.mark.parametrize(
    "name",
    ["ncCC89.gal", "mexico.gal", "baltk4.GWT", "geobugs_scot", "scotland.graph", "zambia.graph"],
)
def test_public_files(reference, name):
    path = reference / "neighbours" / name
    expected = json.loads(path.with_name("expected.json").read_text())[name]
    graph = read_neighbours(path)
    matrix = graph.matrix
    assert (len(graph), matrix.nnz) == (expected["n"], expected["directed_links"])
    assert matrix.sum() == matrix.nnz
    assert (matrix > matrix.T).nnz == expected["one_way_links"]
    assert graph.islands == list(map(int, expected["islands"]))
    assert connected_components(matrix)[0] == expected["components"]
    assert (graph.ids[0], graph.ids[-1]) == (expected["id_min"], expected["id_max"])
    listed = lists_of(graph)[int(expected["first_id"])]
    assert listed == sorted(map(int, expected["first_neighbours"]))
    assert graph._is_reordered == (name == "mexico.gal")
    if expected["weight_sum"]:
        total = read_neighbours(path, weights=True).matrix.sum()
        assert total == pytest.approx(expected["weight_sum"])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_libpysal_reads_its_own_examples_alike():
    paths = list(Path(libpysal.examples.__file__).parent.glob("*/*.[gk][aw][lt]"))
    assert len(paths) > 10
    for path in paths:
        W = libpysal.io.open(str(path)).read()
        expected = {(int(a), int(b)) for a, to in W.neighbors.items() for b in to if a != b}
        graph = read_neighbours(path)
        assert (len(graph), set(pairs_of(graph))) == (W.n, expected), path


SAVINGS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed": lambda text: text.replace("\n", "\r\n", 3).replace("3\n", "3\r"),
    "UTF-8 mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 LE": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "UTF-16 BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no final newline": str.rstrip,
    "comment": lambda text: "# six areas\n" + text,
    "DOS": lambda text: text + "\x1a",
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("write", WRITERS)
def test_ways_of_saving(read, write, saving):
    graph = read(SAVINGS[saving](write(LISTS)))
    assert lists_of(graph) == LISTS
    assert isinstance(graph.matrix, csr_array)
    assert graph.matrix.dtype == np.float64
    assert set(graph.matrix.data) == {1}


@pytest.mark.parametrize("name", ["a.txt", "a.GAL", "a.gwt", "a.Graph", "a.csv"])
@pytest.mark.parametrize("write", WRITERS)
def test_the_content_outweighs_the_extension(read, write, name):
    assert lists_of(read(write(LISTS), name)) == LISTS


@pytest.mark.parametrize("write", WRITERS)
def test_a_format_can_be_forced(read, write):
    assert lists_of(read(write(LISTS), format=write.__name__.upper())) == LISTS
    with pytest.raises(ValueError, match=r"areas as .*: line \d"):
        read(write(LISTS), format="gal" if write is gwt else "gwt")


@pytest.mark.parametrize(
    "label",
    [
        lambda a: a,
        lambda a: a - 1,
        lambda a: f"{a:02}",
        lambda a: 5 * a,
        lambda a: f"{9996 + a:05}",
        NAMES.get,
    ],
)
@pytest.mark.parametrize("write", [gal, inla, edges])
def test_ids_are_sorted_whatever_the_order_of_records(read, write, label):
    lists = relabelled(label)
    ordered, backwards = read(write(lists)), read(write(dict(reversed(lists.items()))))
    assert ordered.ids == backwards.ids == list(lists)
    assert lists_of(ordered) == lists_of(backwards) == lists
    assert ordered._is_labelled
    assert (ordered._is_reordered, backwards._is_reordered) == (False, True)


@pytest.mark.parametrize("write", [gal, edges])
def test_windows_text(read, write):
    lists = relabelled(NAMES.get)
    assert lists_of(read(write(lists).encode("cp1252"))) == lists


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["Köln", "Šibenik", "l\u2019Aquila", "ß", "€uro"])
@pytest.mark.parametrize("others", [1, 2000])
def test_the_encoding_is_never_guessed(read, encoding, name, others):
    ids = [*(f"Bonn {k}" for k in range(others)), name]
    text = '# <?xml encoding="koi8-r"?>\rfrom,to\r' + "".join(f"{a},{name}\r" for a in ids[:-1])
    assert read(text.encode(encoding)).ids == sorted(ids)


@pytest.mark.parametrize(
    "row",
    ["Zürich,Bern".encode("cp850"), "東京、,大阪".encode("shift-jis")],
    ids=["DOS", "Japanese"],
)
def test_bytes_that_are_neither_utf_8_nor_windows_1252(read, row):
    with pytest.raises(ValueError, match="line 2: this is not plain text"):
        read(b"from,to\n" + row)


@pytest.mark.parametrize("name", [b"K\xf6ln", "K\ufffdln".encode()])
def test_a_damaged_file_with_a_byte_order_mark(read, name):
    with pytest.raises(ValueError, match="line 2: this is not plain text"):
        read("from,to\nBonn,".encode("utf-8-sig") + name)


def test_a_replacement_character_leaves_the_other_accents_of_utf_8_intact(read):
    assert read("from,to\nK\ufffdln,Zürich").ids == ["K\ufffdln", "Zürich"]


@pytest.mark.parametrize(
    "text",
    [
        gal(LISTS, " 0  {} my layer ID"),
        gal(LISTS, "0 {}"),
        gal(LISTS, "0 {} 10740 ID"),
        inla(LISTS).replace("\n", " ", 1),
        inla(LISTS).replace("\n", " "),
        inla(LISTS).replace(" ", "\n"),
        gwt(LISTS).replace("0", "1", 1),
        gwt(LISTS).replace("0 6 layer id", "6"),
        gwt(LISTS).replace(" layer id", ""),
        gwt(LISTS).replace("2.5", "2,5"),
        "list(adj=c(2L,3L,1L,3L,1L,2L,5L,3L,6L,5L), # links\nN=6, num=c(2,2,3,0,2,1))",
    ],
)
def test_variations_within_a_format(read, text):
    assert lists_of(read(text)) == LISTS


def test_formats_that_look_like_one_another(read):
    assert pairs_of(read("2\n1 1 2\n2 1 1\n")) == [(1, 2), (2, 1)]
    assert pairs_of(read("0 1\n1 0\n")) == [(0, 1), (1, 0)]
    ring = {1: [2, 3], 2: [1, 3], 3: [1, 2]}
    assert lists_of(read(gal(ring, "0 {}"))) == ring
    for row in ["{} {}", "{} {} 1", "{} {} rook", "{} {} {{}}"]:
        for name in ["a", "a.graph"]:
            graph = read(table(row, [(0, 1), (0, 2), (1, 2)]), name)
            assert lists_of(graph) == {0: [1, 2], 1: [0, 2], 2: [0, 1]}
    assert lists_of(read("list(adj = 2:1, num = c(1, 1))")) == {1: [2], 2: [1]}


@pytest.mark.parametrize("write", WRITERS)
def test_self_links_go_repeats_count_once_and_one_way_links_stay(read, write):
    graph = read(write({1: [1, 2, 2], 2: [1, 3], 3: [3]}))
    assert graph.matrix.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 0, 0]]
    assert graph.islands == []


@pytest.mark.parametrize("pairs", [ONCE, PAIRS], ids=["once", "both ways"])
@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("", "{},{}"),
        ("", "{}  {}"),
        ("", "{}\t{}"),
        ("", "{} {} 0,5"),
        ("", "{}.0,{}.0"),
        ("", "{:.18e} {:.18e}"),
        ("", "{},{},,"),
        ("", "{n},{},{},1"),
        ("a,b\n", '"{}", "{}"'),
        ("a|b\n", "'{}'|'{}'"),
        ("Links between counties\n", "{},{}"),
        ("Links between counties\n", "{} {}"),
        ("Links between counties, 2020\n", "{},{}"),
        ("County links, 2020\n\nx,y\n", "{},{}"),
        ("County links\nfrom to\n", "{} {}"),
        ("Links;;\n;;\nvon;nach;km\n", "{};{};1,5"),
        ("sep=;\nfrom;to\n", "{};{}"),
        (",a,b\n", "{n},{},{}"),
        (",0,1\n", "{n},{},{}"),
        ('"","V1","V2"\n', '"{m}",{},{}'),
        ('"V1" "V2"\n', '"{m}" {} {}'),
        ("edge,a,b\n", "e{n},{},{}"),
        ("weight,target,source\n", "1,{1},{0}"),
        ("OBJECTID,src_FIPS,nbr_FIPS,LENGTH,NODE_COUNT\n", "{m},{},{},7.5,0"),
    ],
)
def test_edge_lists(read, top, row, pairs):
    assert pairs_of(read(top + table(row, pairs))) == PAIRS


def test_row_numbers_without_a_heading(read):
    codes = [(a + 100, b + 100) for a, b in PAIRS]
    assert pairs_of(read(table("{m},{},{}", codes))) == codes
    assert read("1,2,7\n2,3,9\n3,4,8\n", weights=True).matrix.sum() == 48
    with pytest.raises(ValueError, match="line 1: the first column may hold ids or row numbers"):
        read(table("{m},{},{}", PAIRS))


def test_a_header_that_pandas_made_up(read):
    assert pairs_of(read(pd.DataFrame(PAIRS).to_csv(index=False))) == PAIRS
    text = "0,1\n101,102\n102,103\n"
    with pytest.raises(ValueError, match=r"line 1: .*header=True"):
        read(text)
    assert read(text, header=True).ids == [101, 102, 103]
    assert read("0,1\n1,2\n2,3\n").ids == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("Kent,Essex\nEssex,Herts\n", "Essex Herts Kent"),
        ("county_a,county_b\nKent,Essex\n", "Essex Kent"),
        ("Title\nsource,target\nKent,Essex\n", "Essex Kent"),
        ("von,nach\nKent,Essex\nEssex,Kent\n", "Essex Kent"),
        ("von,nach,km\nKent,Essex,3\n", "Essex Kent"),
        ("Avon,Bath,2\nKent,Essex,3\n", "Avon Bath Essex Kent"),
        ("area1,area2\narea3,area4\n", "area1 area2 area3 area4"),
        ("from,to\nto,NA\nNA,ZA\n", "NA ZA to"),
        ("2A,2B\n2B,2A\n13,83\n83,13\n", "13 2A 2B 83"),
        ('from,to\n"Kent,UK",Essex\n', "Essex Kent,UK"),
    ],
)
def test_text_ids_are_told_from_a_header(read, text, ids):
    assert read(text).ids == ids.split()


@pytest.mark.parametrize("text", ["Avon,Bath\nKent,Essex\n", "2A,2B\n13,83\n"])
def test_a_doubtful_first_row_must_be_settled(read, text):
    with pytest.raises(ValueError, match=r"line 1: .*header=True or header=False"):
        read(text)
    assert len(read(text, header=True)) == 2
    assert len(read(text, header=False)) == 4


@pytest.mark.parametrize("pair", ["Kent,KENT", "Kent,Kent.", "01,1", "Lo\xed,Loi\u0301"])
def test_ids_that_look_alike_warn(read, pair):
    with pytest.warns(gs.DataWarning, match="look alike"):
        assert len(read(f"from,to\n{pair}\n")) == 2


def test_weights_need_a_column(read):
    with pytest.raises(ValueError, match="line 1: weights=True needs a third column"):
        read("from,to,weight\n1,2,\n", weights=True)


def test_islands_in_an_edge_list(read):
    assert read("from,to\n3,NA\n1,2\n4,\n5,5\n").islands == [3, 4, 5]


def test_gwt_values_are_weights_only_on_request(read):
    text = "0 3 a b\n1 2 0\n2 1 0\n2 3 7.5\n3 2 7.5\n"
    assert read(text).matrix.sum() == 4
    assert "weights=True" in repr(read(text))
    weighted = read(text, weights=True)
    assert weighted.matrix.data.tolist() == [7.5, 7.5]
    assert "weights=True" not in repr(weighted)


@pytest.mark.parametrize(
    "text",
    ["list(num=c(1,1), adj=c(2,1), weights=c(0.5,5e-1))", "a;b;Edge weight\n1;2;0,5\n"],
)
def test_leaving_out_what_a_file_calls_weights_warns(read, text):
    with pytest.warns(gs.DataWarning, match=r"areas were left out.*weights=True"):
        assert read(text).matrix.sum() == 2
    assert read(text, weights=False).matrix.sum() == 2
    assert read(text, weights=True).matrix.data.tolist() == [0.5, 0.5]


def test_a_weight_of_zero_is_no_link(read):
    for top in ["", "from,to,weight\n"]:
        graph = read(top + "1,2,1\n1,3,0\n2,1,1\n2,3,0\n")
        assert lists_of(graph) == {1: [2], 2: [1], 3: []}


def test_gwt_islands(read):
    assert read(gwt(relabelled(lambda a: a - 1))).islands == [3]
    assert read("0 3 a b\n2 3 1\n3 2 1\n").islands == [1]
    assert read("0 3 a b\n0 1 1\n1 0 1\n").islands == [2]
    with pytest.warns(gs.DataWarning, match="neither 0 nor 3"):
        assert read("0 3 a b\n1 2 1\n2 1 1\n").islands == [3]
    with pytest.raises(ValueError, match="line 1: the header gives 6 areas, but the links name 5"):
        read(gwt(relabelled(lambda a: 37000 + a)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: the file is empty"),
        (b"2\n1 \x00", "2: this is not plain text"),
        ("0\n", "1: the file has no areas"),
        ("2\n1 2\n2\n2 1\n1\n", "3: area '1' has a count of 2 on line 2, but lists 1 neighbour"),
        ("2\r1 1\r2\r\r2 x\r1\r", "5: expected the number of neighbours of '2', but found 'x'"),
        ("2\n1 1\n2\n2 1\n7\n", "5: area '2' lists '7', an unknown id"),
        ("2\n1 0\n1 0\n", "3: area '1' already has a record, on line 2"),
        ("1\n1 0\n2 0\n", "3: the header gives 1 area, but more follow"),
        ("3\n1 1 2\n2 2 1\n3 0\n", "3: area '2' has a count of 2, but lists 1"),
        ("0 2 a b\n1 2 1\n2 1 1\n2 1\n", "4: expected two ids and a number"),
        ("0 2 a b\n1 2 x\n2 1 1\n", "2: expected two ids and a number"),
        ("0 2 a b\n1 2 1\n2 3 1\n", "1: the header gives 2 areas, but the links name 3"),
        ("list(num=c(1,1),\nadj=c(2,\n3))", "3: adj has 3, but the areas run from 1 to 2"),
        ("list(num=c(1,2),\nadj=c(2,1))", "2: adj lists 2 neighbours, but num adds up to 3"),
        ("list(num=c(1,1),\nadj=c(2,1", "2: the bracket after adj is never closed"),
        ("list(num=c(1,1))", "1: the file ends without adj"),
        ("list(num=c(1,1),adj=c(2,1),\nsumNumNeigh=3)", "2: sumNumNeigh is '3'"),
        ("list(num=c(1,1),adj=c(2,1),\nweights=c(1))", "2: weights has 1, but adj lists 2"),
        ("from,to\n", "1: the file ends without a link"),
        ("from,to\n1,2\n3\n2,3\n", "3: expected 2 columns, but found 1"),
        ("1\n2,3\n3,4\n", "2: expected an id and its number of neighbours"),
        ("from,to\n-,-\n1,2\n", "2: expected numbered ids, but found '-, -'"),
        ("from,to\n1,2\n2,\n", "3: an id is missing"),
        ("from,to\n1,2\nTotal,\n", "3: an id is missing"),
        ("from,to,weight\na,b,1.5\nb,c,2\nTotal,,3.50\n", "4: 'Total' looks like a total"),
        ("from,to,weight\n,b,1.5\n,c,2\n", "1: expected two columns of ids, but found one"),
        ("to,weight\nb,1.5\nc,2\n", "1: expected two columns of ids, but found one"),
        ("from,to\n1,2\nfrom,to\n2,3\n", "3: the header is repeated"),
        ('from,to\n"1,2\n2,3\n', "2: a quotation mark is never closed"),
        ("from,to\n1,2\n3.70E+10,2\n", "3: a spreadsheet has rounded"),
        ("0,1,0\n1,0,1\n0,1,0\n", "1: this is a matrix"),
        (",a,b,c\na,0,2,0\nb,2,0,1\nc,0,1,0\n", "1: this is a matrix"),
        ("5,6,7,8\n6,5,7,8\n5,7,6,8\n", "1: cannot tell which of 4 columns"),
    ],
)
def test_a_malformed_file_names_its_line(read, text, message):
    with pytest.raises(ValueError, match=rf"areas[ \w]*: line {re.escape(message)}"):
        read(text)


@pytest.mark.parametrize("value", ["", "NA", "0", "1"])
def test_a_last_island_is_no_total(read, value):
    assert read(f"from,to,weight\na,b,1\nb,c,1\nskye,,{value}\n").islands == ["skye"]


@pytest.mark.parametrize("row", ["2,3,-1", "2,3,", "2,3,1e999", "1,2,4"])
def test_bad_weights(read, row):
    with pytest.raises(ValueError, match=r"line 3: the link from .* has the weight"):
        read(f"from,to,weight\n1,2,3\n{row}\n", weights=True)


@pytest.mark.parametrize("count", [10**8, 10**25])
@pytest.mark.parametrize(
    "text",
    [
        "{}\n1 1\n2\n2 1\n1\n",
        "2\n1 {} 2\n2 1 1\n",
        "0 {} a b\n1 2 1\n2 1 1\n",
        "0 {0} a b\n1 {0} 1\n{0} 1 1\n",
        "list(num=c({},1), adj=c(2,1))",
        "list(num=1:{}, adj=c(2,1))",
    ],
)
def test_a_huge_claim_fails_without_allocating(read, text, count):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"line \d"):
            read(text.format(count))
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("write", WRITERS)
def test_a_large_file_is_read_in_linear_time(read, write):
    def seconds(count):
        text = write({a: [(a - 2) % count + 1, a % count + 1] for a in range(1, count + 1)})
        start = time.process_time()
        assert read(text).matrix.nnz == 2 * count
        return time.process_time() - start

    assert seconds(20_000) < 100 * max(seconds(1_000), 0.01)


def test_bad_arguments(read, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_neighbours(tmp_path / "absent")
    with pytest.raises(TypeError, match="path must be"):
        read_neighbours(3)
    with pytest.raises(ValueError, match="format must be one of 'gal'"):
        read("1,2", format="shp")
    for name in ["weights", "header"]:
        with pytest.raises(TypeError, match=f"{name} must be True or False"):
            read("1,2", **{name: "yes"})


def damaged(data, rng):
    fragments = [
        *(bytes([byte]) for byte in b"0129 \n\r\t,;\"'#-.()=:e\x00\x81\xe9"),
        *(b"", b"NA", b"9" * 25, b"9" * 5000, b"1e999", b"sep=", b"\xff\xfe", "²".encode()),
    ]
    for _ in range(rng.randint(1, 4)):
        at, kind = rng.randrange(len(data) + 1), rng.random()
        if kind < 0.7:
            data = data[:at] + rng.choice(fragments) + data[at + rng.randrange(3) :]
        elif kind < 0.8:
            data = data[:at]
        else:
            lines = data.split(b"\n")
            lines[rng.randrange(len(lines))] = rng.choice([b"", rng.choice(lines)])
            data = b"\n".join(lines)
    return data


def test_damaged_files_give_a_sound_graph_or_a_clear_error(read):
    rng = random.Random(0)
    samples = [
        *(write(LISTS) for write in WRITERS),
        edges(relabelled(NAMES.get)),
        "list(num=c(1,1), adj=2:1, weights=c(0.5,2))",
        "sep=;\nTitle\n;a;b;weight\n" + table('"{n}";{};{};1,5'),
        table("{} {} {m}"),
    ]
    graphs, messages = [], []
    for _ in range(2500):
        data = damaged(rng.choice(samples).encode(), rng)
        name = "areas" + rng.choice(["", ".gal", ".gwt"])
        options = {
            "format": rng.choice([None] * 15 + [write.__name__ for write in WRITERS]),
            "weights": rng.choice([None, True]),
            "header": rng.choice([None, None, True, False]),
        }
        try:
            with warnings.catch_warnings(action="ignore", category=gs.DataWarning):
                graphs.append(read(data, name, **options))
        except ValueError as error:
            messages.append(str(error))
    assert min(len(graphs), len(messages)) > 300
    for message in messages:
        assert re.match(r"cannot read .*areas[ .\w]*: line \d+: .{10,300}$", message)
    for graph in graphs:
        assert graph.matrix.shape == (len(set(graph.ids)),) * 2
        assert {type(label) for label in graph.ids} in ({int}, {str})
        assert not graph.matrix.diagonal().any()
        assert ((graph.matrix.data > 0) & np.isfinite(graph.matrix.data)).all()
