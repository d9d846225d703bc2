import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet import load, storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import matrix_column
from nsl_nodenet.graph.copies import Contents
from nsl_nodenet.serving.decisions import Decisions
from nsl_nodenet.serving.folder import write_model
from nsl_nodenet.serving.inputs import feed, model_inputs
from nsl_nodenet.serving.known import KnownDocuments
from nsl_nodenet.serving.page import Page


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "papers" / "10")


@pytest.fixture
def format_1(tmp_path):
    """A frozen export of the `table` fixture. Never regenerate it; add one for each new format."""
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), tmp_path, filter="data")
    return tmp_path / "1"


def edit_card(folder, **changes):
    file = folder / "model_card.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def test_a_loaded_or_pickled_model_is_the_fitted_one(table, saved):
    columns, fitted = table.graph.columns, table.model
    references = fitted.links.cited_in(["n1 W42", "doi:10.5555/OUT"] * 20)
    for model in (load(saved), load(saved, in_memory=True), pickle.loads(pickle.dumps(load(saved)))):
        assert (model.schema, model.classes, model.path) == (fitted.schema, fitted.classes, saved)
        assert model.links.keys.equals(fitted.links.keys)
        np.testing.assert_allclose(
            model.probabilities(columns, references), fitted.probabilities(columns, references), atol=1e-6
        )
        np.testing.assert_allclose(model.embeddings(columns), fitted.embeddings(columns), atol=1e-6)
        assert model.probabilities([column.take(slice(0)) for column in columns]).shape == (0, 3)


@pytest.mark.parametrize("answers", [None, np.linspace(0, 1, 120).reshape(40, 3)])
def test_known_documents_are_stored(table, saved, answers, tmp_path):
    graph, learnt = table.graph, np.arange(40) < 30
    known = KnownDocuments.of(graph.ids, Contents.of(graph.columns), learnt.astype(np.int8), learnt, answers)
    write_model(replace(table.model, known=known), folder := shutil.copytree(saved, tmp_path / "1"), {})
    np.testing.assert_equal(vars(load(folder).known), vars(known))


def test_cutoffs_are_stored(multi, store, tmp_path):
    model = replace(multi.model, decisions=Decisions({"new": [0.01, 0.99, 0.99]}))
    assert load(store(model, tmp_path)).predict(multi.graph).tolist() == [["=risky"]] * 40


def test_large_arrays_are_stored_once_and_outlive_their_folder_in_memory(make_example, tmp_path):
    from nsl_nodenet.export.version_folder import export

    wide = make_example([matrix_column(sparse.random_array((40, 100_000), density=1e-4, rng=0))])
    folder = Path(export(wide.model, tmp_path))
    kernel = wide.model.network.layers[0][0]
    stored = [*folder.glob("variables/*"), folder / "assets.extra/arrays.bin"]
    assert kernel.nbytes < sum(file.stat().st_size for file in stored) < 1.2 * kernel.nbytes
    np.testing.assert_array_equal(load(folder).network.layers[0][0], kernel)

    model = load(folder, in_memory=True)
    for file in stored:
        file.write_bytes(b"")
    np.testing.assert_allclose(
        model.predict_proba(wide.graph), wide.model.predict_proba(wide.graph), atol=1e-6
    )


def test_dense_rows_suit_a_model_trained_on_sparse_ones(matrix):
    (column,) = matrix.graph.columns
    dense = matrix.model.probabilities([replace(column, values=column.values.toarray())])
    np.testing.assert_allclose(dense, matrix.model.probabilities([column]), atol=1e-6)


def test_a_matrix_of_another_width_is_refused(matrix):
    with pytest.raises(InputError, match=r"60 numbers.*59 numbers"):
        matrix.model.probabilities([matrix_column(np.eye(59))])


def test_the_card_keeps_the_models_and_adds_versions(table, saved):
    card = load(saved).card
    assert card.items() >= table.model.card.items()
    assert card["format_version"] == 2 and {"nsl_nodenet", "tensorflow"} <= card["versions"].keys()


def test_the_folder_above_means_the_highest_number(saved, copy):
    shutil.copytree(saved, copy.with_name("9"))
    assert load(copy.parent).path == str(copy)


def test_an_object_store_serves_the_highest_finished_upload(matrix, store):
    base = "ram://bucket/loading"
    first, _ = store(matrix.model, base), store(matrix.model, base)
    storage.write_bytes(f"{base}/.upload-2-killed", b"-")
    model = load(base)
    assert model.path == first
    np.testing.assert_allclose(model.predict_proba(matrix.graph), matrix.model.predict_proba(matrix.graph))


def test_a_model_of_format_1_predicts_as_its_saved_model_does(table, format_1):
    from nsl_nodenet.tf_import import tf

    signatures = (kept := tf.saved_model.load(str(format_1))).signatures
    (sample,) = json.loads((format_1 / "sample_response.json").read_text())["predictions"]
    model = load(format_1.rename(format_1.with_name("thèse [2024]")))
    inputs = tf.nest.map_structure(tf.constant, feed(model_inputs(model), table.graph.columns))
    probabilities = model.predict_proba(table.graph)
    np.testing.assert_allclose(probabilities[0], sample["probabilities"], atol=1e-5)
    np.testing.assert_allclose(
        probabilities, signatures["serving_default"](**inputs)["probabilities"], atol=1e-5
    )
    np.testing.assert_allclose(
        model.embed(table.graph), signatures["embed"](**inputs)["embedding"], atol=1e-5
    )
    np.testing.assert_array_equal(model.network.layers[0][0], kept.layers[0][0])
    assert model.evaluate(table.graph).count == 40 and len(model.explain(table.graph).explanation[0])


@pytest.mark.slow
def test_a_users_own_network_predicts_and_explains_as_the_same_weights_do_folded(table, tmp_path):
    from nsl_nodenet.export.version_folder import export
    from nsl_nodenet.models.custom import CustomNetwork
    from nsl_nodenet.serving.keras_network import KerasNetwork
    from nsl_nodenet.tf_import import keras

    width, dense = table.model.encoder.width, keras.layers.Dense
    own = keras.Sequential([keras.Input((width,)), dense(16, "relu"), dense(8, "relu"), dense(3)])
    own.set_weights([weights for layer in table.model.network.layers for weights in layer])
    fitted = replace(table.model, network=KerasNetwork((), CustomNetwork(own, width, 3)))
    expected = table.model.predictions(table.graph, embeddings=True, explain=True)
    for model in (fitted, load(export(fitted, tmp_path))):
        found = model.predictions(table.graph, embeddings=True, explain=True)
        np.testing.assert_allclose(found.confidence, expected.confidence, atol=1e-5)
        np.testing.assert_allclose(np.stack(found.embedding), np.stack(expected.embedding), atol=1e-5)
        weights = [
            [reason["weight"] for row in each.explanation for reason in row] for each in (found, expected)
        ]
        np.testing.assert_allclose(*weights, atol=1e-5)


def test_a_wrong_folder_suggests_a_model_inside_it(copy, tmp_path):
    with pytest.raises(InputError, match=r"no model at .* such as .*papers"):
        load(tmp_path)
    with pytest.raises(InputError, match="no model at"):
        load(tmp_path / "nowhere")


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-9])])
@pytest.mark.parametrize(
    "name",
    [
        *("saved_model.pb", "model_card.json", "variables/*.index", "variables/*.data*"),
        *("*/encoder.json", "*/model.json", "*/arrays.bin"),
    ],
)
def test_a_damaged_model_names_the_file(copy, name, damage):
    (file,) = copy.glob(name)
    damage(file)
    with pytest.raises(InputError, match="damaged") as caught:
        load(copy.parent)
    assert file.name in str(caught.value)


@pytest.mark.parametrize("folder", ["copy", "format_1"])
@pytest.mark.parametrize(
    "change",
    [
        {"classes": ["théorie", "007", "=risky"]},
        {"classes": ["=risky", "007"]},
        {"multi_label": True},
        {"temperature": 9.0},
    ],
)
def test_an_edit_of_the_card_that_would_change_answers_is_refused(folder, change, request):
    edit_card(folder := request.getfixturevalue(folder), **change)
    with pytest.raises(InputError, match=r"damaged.*model_card.json"):
        load(folder)


def test_a_note_may_be_added_to_the_card(copy):
    edit_card(copy, owner="the catalogue team")
    assert load(copy).card["owner"] == "the catalogue team"


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "model_card.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        load(copy)


def test_the_report_displays_in_a_sandbox_and_saves(table, saved, tmp_path):
    assert load(saved).report().save(tmp_path / "r.html").read_text() == "<h1>Report</h1>"
    frame = Page('"><script>')._repr_html_()
    assert frame.startswith("<iframe sandbox ") and "<script>" not in frame
    with pytest.raises(InputError, match=r"no report\.html"):
        table.model.report()


def test_predicting_is_quiet_and_imports_nothing_slow(saved, tmp_path):
    header = "id,Title Text,class,日付,Tags,naïve,open,vector"
    (tmp_path / "new.csv").write_text(f'{header}\na,Graphs,talk,2024-01-31,ml,1,1,"[1,2,3,4]"\n', "utf-8")
    (tmp_path / "links.csv").write_text("source,target\na,n1\n")
    slow = "tensorflow keras neural_structured_learning pandas sklearn scipy.special scipy.stats jinja2 tqdm"
    code = (
        "import sys; from nsl_nodenet.cli.main import main; "
        f"sys.exit(main() or ' '.join(sys.modules.keys() & {slow.split()}) or 0)"
    )
    arguments = ["predict", saved, "new.csv", "--edges", "links.csv", "--explain", "--embeddings", "--quiet"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 2)
