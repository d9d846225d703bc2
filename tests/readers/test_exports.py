"""Files as literature databases and graph libraries write them."""

import gzip
import json
import logging
import time
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Role
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_documents, read_graph
from nsl_nodenet.readers.demo import write_demo_export

FIELD = "primary_topic.field.display_name"
TITLES = ["Moss on wet slopes", "Echoes in stone rooms", "Clay under river beds", "Ferns on dry walls"]
TOPICS = ["Botany", "Acoustics", "Geology", "Botany"]
CHAIN = {(1, 0), (2, 1), (3, 2)}


def work(n):
    """With the fields that OpenAlex documents for a work."""
    topic = {"id": f"https://openalex.org/T{n % 3}", "display_name": f"Topic {n % 2}", "score": n / 7}
    topic["field"] = {"id": f"https://openalex.org/fields/{n % 3}", "display_name": TOPICS[n]}
    source = {"id": f"https://openalex.org/S{n // 2}", "display_name": f"Journal {n // 2}", "is_oa": n > 1}
    location = {"landing_page_url": f"https://doi.org/10.5555/{n}", "source": source if n < 3 else None}
    return {
        "id": f"https://openalex.org/W{n}",
        "doi": f"https://doi.org/10.5555/{n}" if n else None,
        "title": TITLES[n],
        "display_name": TITLES[n],
        "publication_year": 2020 + n,
        "ids": {"openalex": f"https://openalex.org/W{n}", "mag": str(9000 + n)},
        "primary_location": location,
        "locations": [location],
        "open_access": {"is_oa": n > 1, "oa_status": ["gold", "closed"][n % 2]},
        "authorships": [
            {
                "author_position": "first",
                "author": {"id": f"https://openalex.org/A{m}", "display_name": f"A {m}"},
            }
            for m in (n, n + 1)
        ],
        "cited_by_count": n,
        "biblio": {"volume": str(n), "issue": "3-4" if n else "1", "first_page": f"e{n}"},
        "primary_topic": topic,
        "topics": [topic],
        "keywords": [{"display_name": f"word {n}", "score": 0.5}],
        "referenced_works_count": n,
        "referenced_works": [f"https://openalex.org/W{m}" for m in (n - 1, 99)] if n else [],
        "related_works": [f"https://openalex.org/W{m}" for m in range(4) if m != n],
        "abstract_inverted_index": {"of": [1, 3], "Words": [0], f"paper{n}": [2], "ours": [4]} if n else None,
        "counts_by_year": [{"year": 2024, "cited_by_count": n}],
        "updated_date": f"2025-01-0{n + 1}T10:00:00",
    }


WORKS = list(map(work, range(4)))


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def pairs(graph):
    return set(zip(*graph.citations.nonzero(), strict=True))


def names(graph):
    return [column.name for column in graph.columns]


SAVED_WORKS = {
    "works.jsonl": lambda: lines([*WORKS[:2], None, *WORKS[2:]]),
    "works.txt": lambda: lines(WORKS).replace("\n", "\r\n").encode("utf-16"),
    "array.json": lambda: json.dumps([None, *WORKS]),
    "page.json": lambda: json.dumps({"meta": {"count": 4}, "results": WORKS, "group_by": []}, indent=1),
    "pages.jsonl": lambda: lines({"meta": {}, "results": part} for part in (WORKS[:3], WORKS[2:], [])),
    "message.json": lambda: json.dumps({"status": "ok", "message": {"facets": {}, "items": WORKS}}),
    "snapshot/part_000.gz": lambda: gzip.compress(lines(WORKS).encode()),
    "frame.csv": lambda: pd.DataFrame(WORKS).to_csv(index=False),
    "frame.parquet": lambda: pd.DataFrame(
        one | {"abstract_inverted_index": json.dumps(one["abstract_inverted_index"])} for one in WORKS
    ).to_parquet(),
}


@pytest.mark.parametrize("name", [*SAVED_WORKS, "list", "DataFrame"])
def test_an_export_reads_the_same_however_it_is_saved(name, write, tmp_path):
    source = pd.DataFrame(WORKS) if name == "DataFrame" else WORKS
    if name in SAVED_WORKS:
        write(name, SAVED_WORKS[name]())
        source = tmp_path / name.partition("/")[0]
    graph = read_graph(source, label=FIELD)
    assert graph.ids.tolist() == [one["id"] for one in WORKS]
    assert (pairs(graph), graph.edge_counts.outside) == (CHAIN, 3)
    assert [graph.labels.classes[code] for code in graph.labels.codes] == TOPICS
    assert sorted(names(graph)) == [
        "abstract_inverted_index",
        "authorships.author.display_name",
        "primary_location.source.display_name",
        "publication_year",
        "title",
    ]
    abstracts = graph.columns[names(graph).index("abstract_inverted_index")].values
    assert abstracts[:2].tolist() == ["", "Words of paper1 of ours"]
    assert (graph.times.tolist(), graph.time_column) == ([2020, 2021, 2022, 2023], "publication_year")
    assert len(" ".join(graph.notes)) < 1200


@pytest.mark.parametrize("row", range(4))
def test_one_work_of_the_next_export_reads_as_it_would_in_training(row, write):
    graph = read_graph(WORKS, label=FIELD)
    bare = {key: value for key, value in WORKS[row].items() if value}
    for source in ([WORKS[row]], write("new.json", json.dumps({"results": [bare]}))):
        (chunk,) = read_documents(source, graph.schema)
        assert [one.values[0] for one in chunk.columns] == [one.values[row] for one in graph.columns]
        assert (chunk.references.cites.nnz if chunk.references else 0) == (2 if row else 0)


def test_a_null_row_still_gets_an_answer(write):
    schema = read_graph(WORKS, label=FIELD).schema
    (chunk,) = read_documents(write("new.json", json.dumps([WORKS[1], None, WORKS[2]])), schema)
    assert chunk.columns[0].values.tolist() == [TITLES[1], "", TITLES[2]]


def test_ignore_takes_a_parent_or_a_wildcard_and_types_keeps_anything():
    graph = read_graph(
        WORKS,
        label=FIELD,
        ignore=["authorships,*_year", "primary_location.*"],
        types={"cited_by_count": "number"},
    )
    assert names(graph) == ["title", "cited_by_count", "abstract_inverted_index"]
    assert graph.times is None


def test_an_object_as_the_label_stands_for_its_name():
    assert read_graph(WORKS, label="primary_topic.field").label_column == FIELD


def test_a_row_with_a_list_of_items_is_not_a_page(write):
    rows = [{"shop": "a", "items": []}, {"shop": "b", "items": [{"name": "x"}, {"name": "y"}]}] * 2
    assert names(read_graph(write("a.jsonl", lines(rows)))) == ["shop", "items.name"]


def test_a_wrapper_around_the_label_is_not_its_family():
    rows = [{"data": {"text": TITLES[n], "kind": {"name": TOPICS[n], "rank": n}}} for n in range(4)]
    assert names(read_graph(rows, label="data.kind.name")) == ["data.text"]


def test_volume_is_a_feature_outside_the_literature():
    assert names(read_graph({"title": TITLES, "volume": [1, 5, 2, 2]})) == ["title", "volume"]


@pytest.mark.parametrize(
    ("column", "cells", "times"),
    [
        ("Publication Date", ["2021-01-01", "2020-07-02", ""], [2021, 2020.5, np.nan]),
        ("year", [2020, 0, 2021], [2020, np.nan, 2021]),
        ("year", [1, 2, 3], None),
        ("updated_date", ["2021-01-01", "2020-07-02", "2020-07-03"], None),
    ],
)
def test_times_come_from_a_publication_date_that_stays_a_feature(column, cells, times):
    graph = read_graph({column: cells})
    assert names(graph) == [column]
    assert graph.times is None if times is None else np.allclose(graph.times, times, equal_nan=True)


def test_crossref_dates_titles_and_references():
    rows = [
        {
            "DOI": f"10.5555/a{n}",
            "title": [TITLES[n]],
            "issued": {"date-parts": [[2020, n + 1] if n else [None]]},
            "reference": [{"key": f"r{n}", "DOI": f"10.5555/A{n - 1}", "year": "1999"}, {"key": "k"}],
        }
        for n in range(4)
    ]
    graph = read_graph(rows)
    assert (names(graph), pairs(graph)) == (["title", "issued.date-parts"], CHAIN)
    assert graph.columns[1].values.tolist() == ["", "2020-02-01", "2020-03-01", "2020-04-01"]


def test_semantic_scholars_citations_are_the_citing_papers():
    rows = [
        {"paperId": f"a{n}f", "title": TITLES[n], "citations": [{"paperId": f"a{n + 1}f"}]} for n in range(4)
    ]
    assert pairs(read_graph(rows)) == CHAIN


def test_dimensions_csv(write):
    rows = [
        f"{n},pub.10{n},10.5555/{n},{TITLES[n]},{2020 + n},"
        '"[Anon, A.; Anon, B.]|[ur.1; ur.2]|[A Journal]|[2001]|[1]|[2]|'
        f'[3-4]|[10.5555/{n - 1}]|pub.10{n - 1}|[5]"\n'
        for n in range(4)
    ]
    head = '"About the data: Exported today."\nRank,Publication ID,DOI,Title,PubYear,Cited references\n'
    graph = read_graph(write("d.csv", head + "".join(rows)))
    assert (graph.id_column, names(graph), pairs(graph)) == ("Publication ID", ["Title", "PubYear"], CHAIN)
    assert graph.edge_counts.outside == 1


def test_web_of_science_plain_text(write):
    records = [
        f"PT J\nAU Anon, A\n   Anon, B{n}\nTI {TITLES[n]}\n   and more\nID MOSS; FERN {n}\n"
        "CR Anon, 1990, OLD J, P1\n"
        f"   Anon, 2001, NEW J, DOI 10.5555/{n - 1}\nNR 2\nDI 10.5555/{n}\n"
        f"WC Applied {n}\nSC {TOPICS[n]}\nUT WOS:{n}\nER\n\n"
        for n in range(4)
    ]
    text = "\ufeffFN Clarivate Analytics Web of Science\nVR 1.0\n" + "".join(records)
    graph = read_graph(write("savedrecs.txt", (text + "EF").replace("\n", "\r\n")), label="SC")
    assert (graph.id_column, names(graph), pairs(graph)) == ("UT", ["AU", "TI", "ID"], CHAIN)
    assert [column.values[0] for column in graph.columns[:2]] == ["Anon, A;Anon, B0", f"{TITLES[0]} and more"]
    with pytest.raises(InputError, match="cut short"):
        read_graph(write("cut.txt", text[:-30]))


@pytest.mark.parametrize(
    "record",
    [
        "TY  - JOUR\nID  - {n}\nTI  - Moss on\nslope {n}\nKW  - a{n}\nKW  - b\nPY  - 202{n}///\nER  - \n\n",
        "PMID- {n}\nTI  - Moss on\n      slope {n}\nOT  - a{n}\nOT  - b\nDP  - 202{n} Jan 5\n\n",
    ],
)
def test_ris_and_pubmed(record, write):
    graph = read_graph(write("refs.txt", "".join(record.format(n=n) for n in range(3))))
    assert (graph.ids.tolist(), graph.times.tolist()) == (["0", "1", "2"], [2020, 2021, 2022])
    assert [column.values[1] for column in graph.columns[:2]] == ["Moss on slope 1", "a1;b"]


def test_pubmeds_dois_match_an_edge_table_and_its_citation_is_no_feature(write):
    records = (
        f"PMID- {n + 70}\nOWN - NLM\nTI  - {TITLES[n]} \n      and more\nAID - S{n} [pii]\n"
        f"{'AID' if n else 'LID'} - 10.5555/{n}x [doi]\nSO  - J Things. 202{n} Jan;{n}(2):1-9.\n\n"
        for n in range(4)
    )
    edges = [(f"10.5555/{one}X", f"10.5555/{other}X") for one, other in CHAIN]
    graph = read_graph(write("a.nbib", "".join(records)), edges)
    assert (graph.id_column, names(graph), pairs(graph)) == ("DOI", ["TI"], CHAIN)
    assert graph.columns[0].values[0] == f"{TITLES[0]} and more"


def test_lens_json(write):
    rows = [
        {
            "lens_id": f"000-00{n}-X",
            "title": TITLES[n],
            "external_ids": [{"type": "doi", "value": f"10.5555/{n}"}],
            "references": [{"lens_id": f"000-00{n - 1}-X"}],
            "scholarly_citations": [f"000-00{n + 1}-X"],
            "patent_citations": [{"lens_id": f"111-00{n}-X"}],
            "mesh_terms": [{"mesh_id": f"D{m}", "mesh_heading": f"Term {m}"} for m in (n, n + 1)],
        }
        for n in range(4)
    ]
    graph = read_graph(write("a.json", json.dumps({"total": 4, "data": rows})))
    assert (names(graph), pairs(graph)) == (["title", "mesh_terms.mesh_heading"], CHAIN)


def test_icite_json(write):
    rows = [
        {
            "_id": str(30000000 + n),
            "pmid": 30000000 + n,
            "title": TITLES[n],
            "citedByPmidsByYear": [{str(30000001 + n): 2020 + n}],
            "citedByClinicalArticle": n > 1,
            "cited_by_clin": [30000000],
            "references": [29999999 + n],
        }
        for n in range(4)
    ]
    graph = read_graph(write("a.json", json.dumps({"meta": {}, "data": rows})))
    assert (names(graph), pairs(graph)) == (["title"], CHAIN)


def test_a_header_that_starts_as_aminers_format_does_is_a_header(write):
    assert read_graph(write("a.csv", "#index,title\n0,a b\n1,c d\n")).node_count == 2


def test_json_as_python_writes_it(write):
    text = '{"id": "a", "x": NaN, "text": "tab\there \\ud800"}\n'
    text += '{"id": "b", "x": 2, "text": "NaN \\ud83c\\udf3f"}\n'
    graph = read_graph(write("a.jsonl", text), types={"x": "number"})
    assert np.isnan(graph.columns[0].values[0])
    assert graph.columns[1].values.tolist() == ["tab\there ?", "NaN \U0001f33f"]


@pytest.mark.parametrize("parent", ["", "counts"])
def test_very_many_keys_are_refused_quickly(parent, write):
    rows = ({f"key{n}": 1} for n in range(40_000))
    path = write(
        "a.jsonl", lines({"x": n} | ({parent: row} if parent else row) for n, row in enumerate(rows))
    )
    started = time.process_time()
    with pytest.raises(InputError, match="different keys"):
        read_graph(path)
    assert time.process_time() - started < 2
    if parent:
        assert names(read_graph(path, ignore=parent)) == ["x"]


PAPERS = pd.DataFrame({"id": list("abcd"), "doi": [f"10.5555/{n}x" for n in range(4)], "title": TITLES})


@pytest.mark.parametrize(
    "labels",
    [
        {"id": ["c", "a", "z"], "topic": ["Geology", "Botany", "Other"]},
        {"paper": ["c", "a"], "topic": ["Geology", "Botany"]},
        {"DOI": ["https://doi.org/10.5555/2X", "10.5555/0x"], "topic": ["Geology", "Botany"]},
        PAPERS.iloc[[2, 0]].assign(topic=["Geology", "Botany"]),
    ],
)
def test_a_second_file_joins_by_id(labels, write, contents):
    write("data/labels.csv", pd.DataFrame(labels).to_csv(index=False))
    folder = write("data/citations.csv", PAPERS.to_csv(index=False)).parent
    graph = read_graph(folder, label="topic")
    expected = [["Botany"], [], ["Geology"], []]
    assert (graph.ids.tolist(), contents(graph)["labels"], names(graph)) == (
        list("abcd"),
        expected,
        ["title"],
    )
    (chunk,) = read_documents(folder, graph.schema, labels=True)
    assert contents(chunk)["labels"] == expected


def test_outputs_written_into_the_data_folder_are_never_data(write):
    folder = write("data/papers.csv", PAPERS.to_csv(index=False)).parent
    write("data/model/1/model_card.json", '{"format": 2}')
    write("data/model/1/assets.extra/doubts.csv", "id,doubt\na,0.5\nb,0.1\n")
    assert names(read_graph(folder)) == ["title"]
    write("data/out.csv", "id,label,confidence,p_x\na,x,0.9,0.9\n")
    with pytest.raises(InputError, match=r"out\.csv holds a model's predictions"):
        read_graph(folder)


def test_overlapping_exports_count_once_but_different_documents_never_merge(write):
    first = write("1.csv", PAPERS[:3].assign(**{"Cited by": 1}).to_csv(index=False))
    second = write("2.csv", PAPERS[1:].assign(**{"Cited by": 2}).to_csv(index=False))
    assert read_graph([first, second]).ids.tolist() == list("abcd")
    for extra in ({"Cited by": 1}, {}):
        other = write("3.csv", PAPERS[:3].assign(title=TITLES[1:], **extra).to_csv(index=False))
        with pytest.raises(InputError, match=r"3\.csv, row 2: the id 'a' .* duplicate of .*1\.csv"):
            read_graph([first, other])


NETWORK_WRITERS = {
    "a.gml": nx.write_gml,
    "a.gexf": nx.write_gexf,
    "a.json": lambda network, path: path.write_text(json.dumps(nx.node_link_data(network, edges="links"))),
    "a.net": nx.write_pajek,
    "a.adjlist": nx.write_adjlist,
    "a.txt": lambda _, path: path.write_text("a\nb a\nc b\nd c\n"),
    "a.mtx": lambda _, path: path.write_text(
        "%%MatrixMarket matrix coordinate pattern general\n4 4 3\n2 1\n3 2\n4 3\n"
    ),
}


@pytest.mark.parametrize("name", NETWORK_WRITERS)
def test_network_formats(name, tmp_path):
    network = nx.DiGraph()
    network.add_nodes_from((node, {"title": title}) for node, title in zip("abcd", TITLES, strict=True))
    network.add_edges_from(["ba", "cb", "dc"])
    NETWORK_WRITERS[name](network, tmp_path / name)
    assert pairs(read_graph(PAPERS, tmp_path / name)) == CHAIN
    if name in ("a.gml", "a.gexf", "a.json"):
        graph = read_graph(tmp_path / name)
        assert (graph.ids.tolist(), names(graph), pairs(graph)) == (list("abcd"), ["title"], CHAIN)


def test_an_ogb_folder_and_a_data_object(write, tmp_path):
    files = {
        "raw/node-feat": "0.5,1\n2,3\n4,5\n6,7\n",
        "raw/node-label": "1\n0\nnan\n1\n",
        "raw/edge": "1,0\n2,1\n3,2\n",
        "raw/num-node-list": "4\n",
        "split/time/train": "0\n",
        "split/time/valid": "1\n",
        "split/time/test": "3\n",
    }
    for name, text in files.items():
        write(f"g/{name}.csv.gz", gzip.compress(text.encode()))
    data = SimpleNamespace(
        x=np.array([[0.5, 1], [2, 3], [4, 5], [6, 7]]),
        y=np.array([1, 0, -1, 1]),
        edge_index=np.array([[1, 2, 3], [0, 1, 2]]),
        **{f"{part}_mask": np.arange(4) == row for part, row in (("train", 0), ("val", 1), ("test", 3))},
    )
    for graph in map(read_graph, (tmp_path / "g", data)):
        assert (graph.columns[0].values.tolist(), pairs(graph)) == (data.x.tolist(), CHAIN)
        assert graph.labels.codes.tolist() == [1, 0, -1, 1]
        assert graph.roles.tolist() == [Role.TRAIN, Role.VALIDATION, Role.UNLABELLED, Role.TEST]


@pytest.mark.parametrize(
    ("content", "what"),
    [
        ("% Encoding: UTF-8\n\n@article{key,\n  title = {Moss},\n}\n", "BibTeX"),
        ("#*Moss\n#index0\n", "AMiner"),
        ('<?xml version="1.0"?>\n<PubmedArticleSet/>', "XML"),
        ("<!DOCTYPE html>\n<p>Sign in", "a web page"),
        (b"MATLAB 5.0 MAT-file" + bytes(200), "MATLAB"),
        (b"\x80\x04\x95\x00", "a pickle"),
    ],
)
def test_other_formats_are_named(content, what, write):
    with pytest.raises(InputError, match=f"export.txt seems to be .*{what}"):
        read_graph(write("export.txt", content))


@pytest.mark.parametrize(
    "unused",
    [{"ignore": "a"}, {"label": "a"}, {"links": "a"}, {"decimal": ","}, {"sheet": "a"}, {"edge_source": "a"}],
)
def test_an_option_that_cannot_apply_is_refused(unused):
    with pytest.raises(InputError, match=f"^{next(iter(unused))} "):
        read_graph(np.eye(3), **unused)


@pytest.fixture
def logged():
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    yield messages
    log.removeHandler(handler)
    log.setLevel(level)


def test_a_guess_is_logged_once_in_training_and_once_in_prediction(write, logged):
    path = write("a.csv", "title\n" + "Un modèle très élevé à côté\nA second title\n" * 2, "cp1252")
    graph = read_graph(read_graph(path))
    assert sum("cp1252" in message for message in logged) == 1
    assert len(list(read_documents([path, path], graph.schema))) == 2
    assert sum("cp1252" in message for message in logged) == 2


def test_the_demo_export_is_the_same_by_name_and_as_a_file(tmp_path, contents):
    write_demo_export(tmp_path)
    graph = read_graph("demo-export")
    assert contents(graph) == contents(read_graph(tmp_path / "papers.csv"))
    assert names(graph) == ["title", "abstract", "year"]
    assert graph.edge_count and graph.edge_counts.outside and len(graph.labels.classes) == 6
    (chunk,) = read_documents(tmp_path / "new_papers.csv", graph.schema)
    assert chunk.columns[2].values.min() > graph.times.max()
    assert chunk.references.cites.sum(axis=1).min() > 0


def full_export(rows, **columns):
    """As wide as a database's own download."""
    padding = {f"Funding Text {n}": "x" for n in range(20)}
    papers = PAPERS.iloc[rows].rename(columns={"id": "EID"})
    return papers.assign(**padding, **{"Conference code": rows, "Cited by": rows}, **columns)


@pytest.mark.parametrize("key", [["doi"], []], ids=["by DOI", "by title"])
@pytest.mark.parametrize("wrap", [str, lambda title: [title]], ids=["plain", "in a list"])
def test_a_sheet_of_labels_adds_nothing_that_the_next_export_lacks(key, wrap, write, contents):
    export = write("a.jsonl", lines(row | {"title": wrap(row["title"])} for row in PAPERS.to_dict("records")))
    sheet = PAPERS.iloc[[2, 0]][[*key, "title"]].rename(columns={"title": "Article Title"})
    sheet = sheet.assign(Verdict=["Geology", "Botany"], Why=["all about clay", "all about moss"])
    graph = read_graph([export, write("labels.csv", sheet.to_csv(index=False))], label="Verdict")
    assert (contents(graph)["labels"], names(graph)) == ([["Botany"], [], ["Geology"], []], ["title"])
    assert next(read_documents(export, graph.schema)).node_count == 4


def test_a_second_file_with_labels_still_gives_features_that_every_paper_has(write):
    sheet = write("b.csv", "id,topic,size\na,x,1\nb,y,5\nc,,2\nd,,2\n")
    assert names(read_graph([write("a.csv", PAPERS.to_csv(index=False)), sheet])) == ["title", "size"]


@pytest.mark.parametrize("rows", [[1, 2, 3], [3]], ids=["overlapping", "apart"])
def test_full_exports_may_differ_in_columns_and_in_corrected_titles(rows, write):
    later = full_export(rows, **{"Funding Text 20": "y", "Funding Text 21": "z"})
    later = later.replace(TITLES[1], "Echoes in stony rooms")
    paths = [
        write(f"{n}.csv", one.to_csv(index=False)) for n, one in enumerate([full_export([0, 1, 2]), later])
    ]
    graph = read_graph(paths)
    assert (sorted(graph.ids), names(graph)) == (list("abcd"), ["title"])


def test_funding_is_a_feature_in_a_table_that_someone_has_chosen():
    assert names(read_graph(PAPERS.assign(funding=[1, 5, 2, 2]))) == ["title", "funding"]


def test_a_full_csv_export_may_lack_a_nested_field_that_no_paper_has():
    schema = read_graph(full_export([0, 1, 2], **{"mesh.descriptor_name": ["a|b", "b", ""]})).schema
    assert next(read_documents(full_export([3]), schema)).columns[1].values.tolist() == [""]


def test_subject_fields_are_suggested_as_the_label():
    export = full_export([0, 1, 2, 3], **{"Open Access": list("abab"), "Research Areas": TOPICS})
    assert "perhaps 'Research Areas'." in read_graph(export).label_advice


@pytest.mark.parametrize(
    "odd",
    [
        {"id": "z", "x": 2.5, "text": "2024-01-31"},
        {"id": 7, "x": 3, "text": None},
        {"id": "z", "x": 3, "text": "a", "more": [1]},
        {"id": "z", "x": 2**70, "text": "é\u2028"},
        {"id": "z"},
    ],
)
@pytest.mark.parametrize("gap", ["", "\n", "{}\n", "null\n"])
def test_flat_lines_read_as_an_array_of_them_does(odd, gap, write, contents):
    rows = [{"id": f"p{n}", "x": n, "text": f"2024-01-0{n + 1}"} for n in range(3)]
    by_line = write("a.jsonl", lines(rows) + gap + json.dumps(odd, ensure_ascii=False))
    assert contents(read_graph(by_line)) == contents(read_graph(write("a.json", json.dumps([*rows, odd]))))


@pytest.mark.parametrize(
    ("index", "text"),
    [
        ({"IndexLength": 3, "InvertedIndex": {"moss": [0, 2], "on": [1]}}, "moss on moss"),
        ({"a": [0], "c": [2], "b": [1], "e": [4], "d": [3]}, "a b c d e"),
    ],
)
def test_an_inverted_index_is_known_by_its_shape(index, text):
    graph = read_graph([{"summary": index}, {"summary": None}])
    assert graph.columns[0].values.tolist() == [text, ""]


def test_an_index_that_leaves_words_out_and_one_that_pandas_has_spread(write):
    rows = [WORKS[1] | {"abstract_inverted_index": {"last": [9], "first": [2]}}, WORKS[2]]
    assert read_graph(rows, ignore="*.*").columns[-1].values[0] == "first last"
    spread = read_graph(write("a.csv", pd.json_normalize(rows).to_csv()))
    assert not any("inverted" in name for name in names(spread))


def test_an_undirected_network_stays_so():
    network = nx.path_graph(3)
    graph = read_graph({"x": [1, 2, 4]}, network, directed=True)
    assert (graph.directed, graph.edge_count, graph.citations) == (False, 2, None)
    assert any("no direction" in note for note in graph.notes)
