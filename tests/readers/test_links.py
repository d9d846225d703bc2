"""Links in a column, ids in several spellings, and the links that new documents bring."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers import read_documents, read_graph

TITLES = ["Moss on wet granite slopes", "Echoes in small stone rooms", "Clay under old river beds"]
DOIS = ["10.5555/Aa", "10.5555/Bb", "10.5555/Cc"]
PAPERS = {"id": ["W1", "W2", "W3"], "title": TITLES, "doi": DOIS}
CITED = {("W2", "W1"), ("W3", "W1"), ("W3", "W2")}


def citations(graph):
    return {
        (graph.ids[one], graph.ids[other])
        for one, other in zip(*graph.links().cites.nonzero(), strict=True)
        if other < graph.node_count
    }


def listed(references, kind="cites"):
    ids = references.ids.to_pylist()
    return [
        sorted(ids[place] for place in np.flatnonzero(row)) for row in getattr(references, kind).toarray()
    ]


@pytest.mark.parametrize("name", ["references", "basis"])
@pytest.mark.parametrize(
    "spell",
    [
        list,
        repr,
        *(separator.join for separator in (";", "; ", "|", ",", " ", "\n")),
        lambda ids: [f"https://openalex.org/{one}" for one in ids],
        lambda ids: [{"key": "r", "id": one} for one in ids] + [{"key": "no id"}],
    ],
)
def test_a_column_is_found_by_its_values(name, spell):
    lists = [spell(ids) for ids in ([], ["W1", "W9"], ["W1", "W2", "W9"])]
    rows = [dict(zip([*PAPERS, name], row, strict=True)) for row in zip(*PAPERS.values(), lists, strict=True)]
    graph = read_graph(rows)
    assert citations(graph) == CITED
    assert (graph.edge_counts.outside, graph.edge_counts.unknown) == (2, 0)
    assert [len(ids) for ids in listed(graph.references)] == [0, 1, 1]
    assert not any(
        column.name.startswith((name + ".id", name + "s")) or column.name == name for column in graph.columns
    )


def test_dois_in_free_text_match_a_column_with_gaps():
    references = [
        "Anon, 1990, OLD J, V1, P2",
        "Anon, 2001, NEW J, V3, P1, DOI 10.5555/AA; Anon, 1990, OLD J, V1, P2",
        "Anon, 2001, NEW J, DOI [10.5555/aa, DOI 10.5555/AA]; A book (https://doi.org/10.5555/bb).",
    ]
    graph = read_graph(PAPERS | {"doi": [*DOIS[:2], ""], "Cited References": references})
    assert citations(graph) == CITED
    assert graph.link_ids.tolist() == [*DOIS[:2], "W3"]
    assert listed(graph.references) == [[references[0]], [references[0]], []]


@pytest.mark.parametrize(
    "style",
    [
        "Anon A., van der Anon B.C., {}, Some Long Journal, 1, (2001)",
        "Anon, A., {} (2001) Journal",
        "van der Anon, Ann Bea Cee, {}, Some Long Journal, 1, (2001)",
        "Anon, A. (2001a). {}. Some Long Journal",
    ],
)
def test_titles_in_free_text_link_papers_and_new_documents(style):
    other = style.format("A work that is elsewhere")
    references = [other, style.format(TITLES[0].upper()), f"{style.format(TITLES[0])}; Anon, DOI 10.5555/bb"]
    graph = read_graph(PAPERS | {"References": references})
    assert citations(graph) == CITED
    (chunk,) = read_documents({"title": ["New"], "References": [style.format(TITLES[2])]}, graph.schema)
    assert listed(chunk.references) == [[graph.link_ids[2]]]


def test_titles_that_start_alike_before_a_bracket_are_different_works():
    titles = ["Internet of Things (IoT) for farms", "Echoes in small rooms; [Ecos en salas]", "Third"]
    cited = ["Internet of Things (IoT) for ships", "Echoes in small rooms"]
    references = ["", "", "; ".join(f"Anon A., {title}, J, (2001)" for title in cited)]
    assert citations(read_graph(PAPERS | {"title": titles, "References": references})) == {("W3", "W2")}


def test_cited_by_points_back_and_related_works_are_no_citations():
    columns = {"cited_by": ["W2 W3", "W3 W8", ""], "related_works": ["W2 W3", "W3 W1", "W1 W2"]}
    graph = read_graph(PAPERS | columns)
    assert citations(graph) == CITED
    assert listed(graph.references, "cited_by") == [[], ["W8"], []]
    assert [column.name for column in graph.columns] == ["title"]


def test_counts_word_ids_and_tags_are_not_links():
    columns = {
        "id": [0, 1, 2],
        "references": [1, 2, 0],
        "tokens": [[1, 2], [0, 2, 2], [1]],
        "x": ["1 2", "0", "1"],
    }
    graph = read_graph(columns)
    assert (graph.edge_count, len(graph.columns)) == (0, 3)
    assert citations(read_graph(columns, links="references")) == {("0", "1"), ("1", "2"), ("2", "0")}
    assert read_graph({"id": [0, 1, 2], "references": [[1, 2], [], [1]]}).edge_count == 3


def test_a_papers_own_citation_is_no_link_to_its_duplicate():
    titles = [*TITLES, TITLES[0]]
    assert not read_graph(
        {"title": titles, "Citation": [f"Anon, {title}, 2020" for title in titles]}
    ).edge_count


def test_the_years_of_references_are_not_their_ids():
    rows = [{"id": n, "references": [{"id": n - 1, "year": 1990 + n % 5}]} for n in range(1990, 1995)]
    assert read_graph(rows).link_columns.cites == "references.id"


@given(st.lists(st.integers(0, 2**63), min_size=2, max_size=8, unique=True), st.sampled_from(["", "W", "0"]))
def test_numbered_ids_match_like_any_others(numbers, prefix):
    ids = [f"{prefix}{number}" for number in numbers]
    nodes, outside = ids[::2], ids[1::2]
    graph = read_graph({"id": nodes, "references": [ids + outside for _ in nodes]})
    assert citations(graph) == {(one, other) for one in nodes for other in nodes if one != other}
    assert listed(graph.references) == [sorted(outside)] * len(nodes)


def test_ids_with_spaces_stay_whole():
    graph = read_graph(
        {"id": ["old moss", "new moss", "clay"], "cites": ["", "old moss", "old moss; new moss"]}
    )
    assert citations(graph) == {("new moss", "old moss"), ("clay", "old moss"), ("clay", "new moss")}


@pytest.mark.parametrize(
    "references", [["X7; X8", "X8", ""], ["See the old book; And another one", "A book", ""]]
)
def test_references_that_match_nothing_are_named_and_are_no_feature(references):
    graph = read_graph(PAPERS | {"references": references})
    assert [column.name for column in graph.columns] == ["title"]
    assert (graph.edge_count, graph.edge_counts.rows) == (0, 0)
    assert any("'references', but none" in note for note in graph.notes)


def test_an_edge_table_replaces_the_column_unless_both_are_named():
    papers, edges = PAPERS | {"references": ["", "W1", "W1 W9"]}, [("W3", "W2")]
    assert citations(read_graph(papers, edges)) == {("W3", "W2")}
    assert citations(read_graph(papers, edges, links="references")) == CITED
    assert citations(read_graph(papers, links=False)) == CITED - {("W3", "W2")}
    assert [column.name for column in read_graph(papers, edges).columns] == ["title"]


def test_an_empty_list_of_edges_replaces_the_sources_own():
    papers = PAPERS | {"references": ["", "W1", "W1 W9"]}
    assert [read_graph(source, []).edge_count for source in (papers, read_graph(papers))] == [0, 0]


def test_outside_works_are_kept_from_both_the_edge_table_and_the_column():
    papers, edges = PAPERS | {"references": ["W7", "W1", "W1 W9"]}, [("W3", "W2"), ("W2", "W8"), ("W3", "W9")]
    assert listed(read_graph(papers, edges, links="references").references) == [["W7"], ["W8"], ["W9"]]


def test_edges_may_name_another_identifier_and_works_outside():
    edges = {"citing": ["10.5555/bb", "10.5555/zz"], "cited": ["https://doi.org/10.5555/aa", "10.5555/aa"]}
    graph = read_graph(PAPERS | {"doi": [*DOIS[:2], None]}, edges)
    assert (graph.ids.tolist(), citations(graph)) == (PAPERS["id"], {("W2", "W1")})
    assert listed(graph.references, "cited_by") == [["10.5555/zz"], [], []]


@pytest.mark.parametrize(
    "edges",
    [
        {"W1": [], "W2": ["W1"], "W3": ("W1", "W2")},
        {"source": ["W2", "W3"], "target": [["W1"], ["W1", "W2"]]},
        {"source": ["W2", "W3"], "target": ["W1", "W1;W2"]},
        {
            "citing": [f"omid:br/{n} doi:{DOIS[n]}" for n in (1, 2, 2)],
            "cited": [f"omid:br/{n} doi:{DOIS[n]}" for n in (0, 0, 1)],
        },
    ],
)
def test_edges_as_lists(edges):
    assert citations(read_graph(PAPERS, edges)) == CITED


def test_linqs_lists_the_cited_paper_first(write):
    write("g/a.content", "x\t0\t1\tp\ny\t1\t0\tq\n")
    assert citations(read_graph(write("g/a.cites", "x\ty\n").parent)) == {("y", "x")}


def test_mirrored_edges_have_no_direction():
    assert read_graph(PAPERS, [("W1", "W2"), ("W2", "W1")]).citations is None


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("rows", [range(60), range(1, 59)], ids=["every row", "not the first or last"])
@pytest.mark.parametrize("as_matrix", [False, True])
def test_edges_count_rows_from_0_or_1(first, rows, as_matrix):
    labels = np.random.default_rng(0).integers(0, 3, 60)
    pairs = np.array([(a, b) for a in rows for b in rows if a < b < a + 9 and labels[a] == labels[b]])
    graph = read_graph(np.eye(60) if as_matrix else {"x": range(60)}, pairs + first, label=labels)
    assert sorted(zip(*graph.citations.nonzero(), strict=True)) == list(map(tuple, pairs))
    assert graph.ids[0] == str(first)


def test_without_labels_the_last_row_shows_that_edges_count_from_1():
    assert citations(read_graph({"x": [5, 6, 8]}, [(1, 3)])) == {("1", "3")}


def test_new_documents_bring_links_in_the_remembered_column_or_any_other():
    schema = read_graph(PAPERS | {"basis": ["", "W1 W9", "W1 W2"]}).schema
    new = {"title": ["a", "b"], "basis": ["W1 W7", ""], "mine": [[], ["W2"]]}
    assert listed(next(read_documents(new, schema)).references) == [["W1", "W7"], []]
    assert listed(next(read_documents(new, schema, links="mine")).references) == [[], ["W2"]]
    assert next(read_documents(new, schema, links=False)).references is None
    assert next(read_documents({"title": ["a"]}, schema)).references is None
    with pytest.raises(InputError, match="no column 'other'"):
        next(read_documents(new, schema, links="other"))


def test_new_documents_take_an_edge_table_in_both_directions(write):
    schema = read_graph(PAPERS, list(CITED)).schema
    new = {"id": ["W4", "W5", "W4"], "title": ["a", "b", "c"], "references": ["W3", "", ""]}
    edges = write("e.tsv", "W2\tW1\nhttps://openalex.org/W4\tW1\nW2\tW5\n")
    (chunk,) = read_documents(new, schema, edges=edges)
    assert listed(chunk.references) == [["W1"], [], ["W1"]]
    assert listed(chunk.references, "cited_by") == [[], ["W2"], []]
    (chunk,) = read_documents(new, schema, edges=edges, links="references")
    assert listed(chunk.references) == [["W1", "W3"], [], ["W1"]]


def test_a_row_number_is_never_taken_for_a_training_document():
    schema = read_graph(np.eye(3), [(0, 1)]).schema
    for edges in ([(0, 1), (1, 2)], sparse.csr_array([[0, 1, 0], [0, 0, 1]])):
        (chunk,) = read_documents(np.eye(3)[:2], schema, edges=edges)
        assert listed(chunk.references) == [["1"], ["2"]]
        assert not chunk.references.cited_by.nnz


def test_a_graph_brings_its_own_links():
    graph = read_graph(PAPERS | {"references": ["", "W1 W9", "W1 W2"]})
    (chunk,) = read_documents(graph, graph.schema)
    assert listed(chunk.references) == [[], ["W1", "W9"], ["W1", "W2"]]
    assert listed(chunk.references, "cited_by") == [["W2", "W3"], ["W3"], []]
