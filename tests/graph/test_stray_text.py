"""Words among an edge list's ids, and text after an INLA file's last record."""

import re

import networkx as nx
import pandas as pd
import pytest

from gpustat import car

CHAIN = "11,12\n12,13\n13,14\n"
NOTHING = ["n/a", "N/A", "NONE", "Null", "--", "?", ".", "\u2014", "(blank)", "#N/A", "missing"]
STRAY = ["#REF!", "#DIV/0!", "Err:502", "unknown", "island", "see note 3", "x", "TRUE", "-999"]
STRAY += ["0", "99999", "3-Jan", "NA1", "1.5"]


@pytest.fixture
def read(tmp_path):
    def read(text, name="areas", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return car.read_neighbours(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("word", NOTHING)
@pytest.mark.parametrize("top", ["from,to\n", "a,b\n", ""])
def test_a_word_for_nothing_declares_an_island(read, top, word):
    graph = read(f"{top}{CHAIN}21,{word}\n22,{word}\n23,\n")
    assert (graph.ids, graph.islands) == ([11, 12, 13, 14, 21, 22, 23], [21, 22, 23])


@pytest.mark.parametrize("word", STRAY)
@pytest.mark.parametrize("header", [None, False])
def test_any_other_word_is_refused(read, word, header):
    with pytest.raises(ValueError, match=rf"line 4: {re.escape(repr(word))} is not like"):
        read(f"{CHAIN}21,{word}\n22,{word}\n", header=header)


def test_a_0_that_joins_only_islands_is_refused_where_ids_count_from_1(read):
    with pytest.raises(ValueError, match="line 4: '0' is not like"):
        read("from,to\n1,2\n2,3\n4,0\n5,0\n")


def test_a_code_that_is_linked_like_an_area_is_one(read):
    for rows, code in [("12,0\n13,0\n", 0), ("1,0\n", 0), ("998,999\n", 999), ("0,21\n", 0)]:
        assert code in read(f"from,to\n{CHAIN}{rows}").ids
    for rows in ["12,69M\n13,69M\n", "14,69M\n69M,14\n"]:
        assert "69M" in read(f"from,to\n{CHAIN}{rows}").ids
    with pytest.raises(ValueError, match="line 4: '1O' is not like"):
        read(f"{CHAIN}14,1O\n")


@pytest.mark.parametrize("word", ["n/a", "none", "unknown", "#REF!"])
@pytest.mark.parametrize(
    "text",
    [
        "from,to\n{0},21\n" + CHAIN,
        "{0},21\n" + CHAIN,
        "from,to\n" + CHAIN + "14,{0}\n",
        "from,to\n" + CHAIN + "21,{0}\n{0},21\n",
        "from,to\n" + CHAIN + "{0},{0}\n",
        "0 4 a b\n11 12 1\n12 11 1\n21 {0} 1\n",
    ],
)
def test_a_word_that_is_no_islands_target_is_refused(read, text, word):
    with pytest.raises(ValueError, match=rf"line \d: .*{re.escape(word)}"):
        read(text.format(word))


def test_codes_and_names_keep_what_may_be_an_area(read):
    assert read("from,to\n2A,2B\n13,83\n971,none\n").islands == ["971"]
    assert read("from,to\nE01,E02\nE03,NA\nE04,NA\n").islands == ["E03", "E04"]
    named = read("from,to\nTurin,None\nNone,Nan\nElba,n/a\nCapri,-\n")
    assert (len(named), named.islands) == (5, ["Capri", "Elba"])
    with pytest.raises(ValueError, match="line 3: '#REF!'"):
        read("from,to\nKent,Essex\nWight,#REF!\n")
    assert read("from,to\n-1,0\n0,1\n").ids == [-1, 0, 1]


@pytest.mark.parametrize("word", ["n/a", "none", "unknown", "#REF!"])
def test_a_word_from_a_frame_of_links_is_refused(word):
    table = pd.DataFrame({"source": [11, 12, 21, 22], "target": [12, 13, word, word]})
    network = nx.from_pandas_edgelist(table)
    lists = table.groupby("source").target.agg(list).to_dict()
    for W in (network, lists, nx.to_pandas_adjacency(network))[: 2 if word == "unknown" else 3]:
        with pytest.raises(ValueError, match=rf"{re.escape(word)}.*Neighbours\(matrix, ids\)"):
            car.graph(W, symmetrize=True)
    assert car.graph(car.Neighbours(nx.to_numpy_array(network), network)).shape == (6,)


def test_a_name_that_has_its_own_key_is_an_area():
    assert car.graph({1: [2], 2: [1, "DC"], "DC": [2]}).shape == (3,)


RECORDS = "1 0\n2 1 3\n3 2 2 4\n4 1 3\n"


@pytest.mark.parametrize("name", ["a.graph", "a"])
@pytest.mark.parametrize("records", [RECORDS, RECORDS.replace("2 2 4", "2\n2\n4")])
@pytest.mark.parametrize(
    "rest",
    [
        "1 4\n2 3\n3 2\n4 1\n",
        "5 0\n6 2\n7 1\n8 3\n",
        "3\n1\n4\n2\n",
        "1 North\n2 South\n3 East\n4 West\n",
        "Made from the map of 2011.\n",
        "4 3 2 1\n",
    ],
)
def test_an_inla_file_may_go_on(read, records, rest, name):
    graph = read(f"4\n{records}{rest}", name)
    assert (graph.ids, graph.islands, graph.matrix.nnz) == ([1, 2, 3, 4], [1], 4)


@pytest.mark.parametrize(
    "text",
    [
        f"3\n{RECORDS}",
        f"4\n{RECORDS}5 0\n",
        f"4\n{RECORDS}5 1 6\n6 1 5\nThe end.\n",
        f"4\n{RECORDS}5 2\n6\n7\n",
        f"4\n{RECORDS}0 0\nThe end.\n",
        f"4\n{RECORDS}4 1 2\n",
        f"5\n{RECORDS}1 4\n2 3\n3 2\n4 1\n",
        "3\n1 2 2 3\n2 2 1 3\n3 1 1 2\n",
        "3\n1 2 2 3\n2 2 1 3\n3 1 1\n2\n",
        "2\n1 1 3\n3 1 1\n2 0\nThe end.\n",
        "2\n1 1\n2\n2 1\n1\nThe end.\n",
    ],
)
def test_a_damaged_file_is_not_taken_for_one_that_goes_on(read, text):
    with pytest.raises(ValueError, match=r"line \d"):
        read(text)
