"""A new row's answer depends on that row alone, whichever way it reaches the model."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from nsl_nodenet import load, read_graph
from nsl_nodenet.export.version_folder import export
from nsl_nodenet.graph import Kind
from nsl_nodenet.serving.decisions import Decisions
from nsl_nodenet.serving.signatures import Signatures
from nsl_nodenet.tf_import import tf

WORDS = ["Graphs", "graphical", "neural,", "図書館", "naïve", "query", "of", "🎉", "C++", "Straße"]
TAGS = ["Hullman, J.", "Drucker, S.", "machine learning", "Müller"]
KINDS = {"title": "text", "kind": "category", "day": "date", "tags": "tokens", "price": "number"}
KINDS |= {"open": "boolean", "vector": "matrix"}

# Each cell as a German spreadsheet spells it, and as a client of the SavedModel sends it.
words = st.lists(
    st.sampled_from(WORDS) | st.text(st.characters(exclude_categories=["C"]), max_size=5), max_size=8
)
tags = st.lists(st.sampled_from([*TAGS, "unheard of"]), max_size=3)
days = st.dates(pd.Timestamp("1990-01-01").date(), pd.Timestamp("2035-01-01").date())
CELLS = {
    "title": words.map(" ".join).map(lambda text: (text, text)),
    "kind": st.sampled_from(["journal", "café talk", "poster", ""]).map(lambda text: (text, text)),
    "day": days.map(lambda day: (f"{day:%d.%m.%Y}", day.isoformat())) | st.just(("", "")),
    "tags": (tags.map(";".join) | tags.map(json.dumps) | tags.map(str)).map(lambda text: (text, text)),
    "price": st.sampled_from([("45.000", 45_000), ("1,5", 1.5), ("1.200", 1_200), ("7", 7), ("", -3.4e38)]),
    "open": st.sampled_from([("yes", 1), ("no", 0), ("", np.nan)]),
    "vector": st.lists(st.integers(-3, 3), min_size=3, max_size=3).map(lambda cells: (str(cells), cells)),
    "links": st.lists(st.sampled_from(["n1", "n2", "https://doi.org/10.5555/OUT", "other"]), max_size=3)
    .map("; ".join)
    .map(lambda text: (text, text)),
}


def caller(folder):
    saved = tf.saved_model.load(folder)

    def call(signature, arrays):
        tensors = {
            name: tf.constant(
                [c.encode(errors="surrogateescape") for c in values] if values.dtype == object else values
            )
            for name, values in arrays.items()
        }
        return {name: each.numpy() for name, each in saved.signatures[signature](**tensors).items()}

    return call


@pytest.fixture(scope="module")
def trained(make_example, make_links, tmp_path_factory):
    """A model that has read a file with every type of column: loaded, and as its SavedModel."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("agreement")
    columns = {
        "title": [" ".join(rng.choice(WORDS, 6)) for _ in range(40)],
        "kind": rng.choice(["journal", "café talk"], 40),
        "day": rng.choice(["25.12.2023", "01.02.2004", "13.07.1999"], 40),
        "tags": [";".join(rng.choice(TAGS, 2, replace=False)) for _ in range(40)],
        "price": rng.choice(["3.400,5", "1.200", "12,25", "45.000"], 40),
        "open": rng.choice(["yes", "no"], 40),
        "vector": [str(rng.integers(-3, 4, 3).tolist()) for _ in range(40)],
    }
    pd.DataFrame(columns).to_csv(folder / "train.tsv", sep="\t", index=False)
    graph = read_graph(folder / "train.tsv", label="none", types=KINDS)
    assert {column.kind for column in graph.columns} == set(Kind)
    model = make_example(graph.columns, links=make_links(["n1", "n2"], ["10.5555/out"])).model
    path = export(model, folder / "model")
    return load(path), caller(path), folder / "new.tsv"


@settings(max_examples=25, phases=[Phase.generate])  # shrinking would take minutes
@given(rows=st.lists(st.fixed_dictionaries(CELLS), min_size=1, max_size=5), data=st.data())
def test_a_row_gets_one_answer_alone_in_any_chunk_and_through_the_saved_model(trained, rows, data):
    model, call, file = trained

    def predicted(chunk, links):
        cells = [{name: cell[0] for name, cell in row.items()} for row in chunk]
        pd.DataFrame(cells).to_csv(file, sep="\t", index=False)
        return model.predict_proba(file, links=links)

    together = predicted(rows, "links")
    np.testing.assert_allclose(np.vstack([predicted([row], "links") for row in rows]), together, atol=1e-6)
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1, max_size=6))
    np.testing.assert_allclose(predicted([rows[at] for at in chosen], "links"), together[chosen], atol=1e-6)

    signatures = Signatures(model)
    for signature, expected in (("linked", together), ("serving_default", predicted(rows, False))):
        specs = signatures.inputs[signature]
        arrays = {name: np.array([row[name][1] for row in rows], spec.dtype) for name, spec in specs.items()}
        for run in (call, signatures.run):
            np.testing.assert_allclose(run(signature, arrays)["probabilities"], expected, atol=1e-5)


def assert_same_outputs(signatures, call, signature, arrays):
    found, expected = signatures.run(signature, arrays), call(signature, arrays)
    assert found.keys() == expected.keys() == signatures.outputs[signature].keys()
    for name, values in expected.items():
        if values.dtype == object:
            assert [cell.encode() for cell in found[name].flat] == list(values.flat)
        else:
            np.testing.assert_allclose(found[name], values, atol=1e-5)
    return found


@pytest.mark.parametrize("signature", ["serving_default", "linked", "embed"])
def test_the_server_treats_bad_rows_as_the_saved_model_does(trained, signature):
    model, call, _ = trained
    good = {"title": "graphs", "kind": "", "day": "", "tags": "", "price": 7, "open": 1, "links": "n1"}
    changes = [{}, {"day": "31/01/2024"}, {"title": "caf\udce9"}, {"links": "n1 \udcff"}, {"price": np.inf}]
    changes += [{"day": day} for day in ("2024-02-30", "2024-01-31T09:30+09:00", "2024", " 2024-01-31")]
    rows = [good | {"vector": [1, np.nan, -3.4e38]} | change for change in changes]
    signatures = Signatures(model)
    specs = signatures.inputs[signature]
    arrays = {name: np.array([row[name] for row in rows], spec.dtype) for name, spec in specs.items()}
    outputs = assert_same_outputs(signatures, call, signature, arrays)
    numbers = outputs.get("embedding", outputs.get("probabilities"))
    assert numbers.any(axis=1)[:4].tolist() == [True, False, False, signature != "linked"]


def test_the_server_reads_sparse_rows_and_decides_several_labels_as_the_saved_model_does(
    multi, make_links, tmp_path
):
    decisions = Decisions({"new": [0.3, 0.5, 0.6], "new_linked": [0.9, 0.2, 0.4]})
    model = replace(multi.model, decisions=decisions, links=make_links(["n1", "n2"], [], multi=True))
    signatures, call = Signatures(model), caller(export(model, tmp_path))
    compact = {
        "features_ids": np.int32([[7, 3, 0], [60, 1, 2], [-1, 999, 4], [0, 0, 0], [5, 5, 6]]),
        "features_values": np.float32([[1, 2, 0], [1, 1, 1], [0, 0, 1], [0, 0, 0], [1, 2, np.nan]]),
    }
    assert_same_outputs(signatures, call, "embed_sparse", compact)
    outputs = assert_same_outputs(signatures, call, "sparse", compact)
    assert outputs["probabilities"].any(axis=1).tolist() == [True, False, True, True, True]
    dense = {"features": multi.graph.columns[0].values.toarray(), "links": np.array(["n1", "x"] * 20, object)}
    assert_same_outputs(signatures, call, "linked", dense)
