import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import matrix_column
from nsl_nodenet.serving.loading import load
from nsl_nodenet.serving.page import Page


@pytest.fixture
def copy(matrix, tmp_path):
    return shutil.copytree(matrix.path, tmp_path / "papers" / "10")


def test_a_loaded_model_agrees_with_the_one_in_memory(exported, requests):
    for predictor in (exported.model, exported.classifier):
        probabilities = predictor.probabilities(exported.graph.columns)
        np.testing.assert_allclose(probabilities, requests["classify"][1]["scores"], atol=1e-5)
        embeddings = predictor.embeddings(exported.graph.columns)
        np.testing.assert_allclose(embeddings, requests["embed"][1]["embedding"], atol=1e-5)
        assert predictor.probabilities([c.take(slice(0)) for c in exported.graph.columns]).shape == (0, 3)
    assert exported.model.schema == exported.graph.schema


def test_dense_rows_suit_a_model_trained_on_sparse_ones(matrix):
    (column,) = matrix.graph.columns
    dense = matrix.model.probabilities([replace(column, values=column.values.toarray())])
    np.testing.assert_allclose(dense, matrix.model.probabilities([column]), atol=1e-6)


def test_a_matrix_of_another_width_is_refused(matrix):
    with pytest.raises(InputError, match=r"60 numbers.*59 numbers"):
        matrix.model.probabilities([matrix_column(np.eye(59))])


def test_restore_gives_back_the_encoder_and_the_layers(table):
    encoder, layers = table.model.restore()
    encoded = (each.transform(table.graph.columns) for each in (encoder, table.classifier.encoder))
    assert abs(next(encoded) - next(encoded)).max() == 0
    np.testing.assert_equal(layers, table.classifier.network.folded_layers())


def test_the_card_keeps_the_classifiers_and_adds_versions(matrix):
    card = matrix.model.card
    assert card.items() >= matrix.classifier.card.items()
    assert card["format_version"] == 1 and {"nsl_nodenet", "tensorflow"} <= card["versions"].keys()


def test_the_folder_above_means_the_highest_number(matrix, copy):
    shutil.copytree(matrix.path, copy.with_name("9"))
    assert load(copy.parent).path == str(copy)


def test_a_model_works_after_a_move_to_an_awkward_folder(matrix, copy, tmp_path):
    moved = load(copy.rename(tmp_path / "thèse [2024]"))
    np.testing.assert_array_equal(moved.predict_proba(matrix.graph), matrix.model.predict_proba(matrix.graph))


def test_a_model_of_format_1_still_opens_and_encodes_as_it_did(table, tmp_path):
    """The archive is a frozen export of the `table` fixture. Never regenerate it; add one per new format."""
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), tmp_path, filter="data")
    model = load(tmp_path)
    (expected,) = json.loads((tmp_path / "1" / "sample_response.json").read_text())["predictions"]
    probabilities = model.probabilities(table.graph.columns)
    np.testing.assert_allclose(probabilities[0], expected["probabilities"], atol=1e-5)

    encoder, layers = model.restore()
    outputs = encoder.transform(table.graph.columns)
    for depth, (kernel, bias) in enumerate(layers):
        outputs = (np.maximum(outputs, 0) if depth else outputs) @ kernel + bias
    np.testing.assert_allclose(softmax(outputs / model.card["temperature"], axis=1), probabilities, atol=1e-5)


def test_a_wrong_folder_suggests_a_model_inside_it(copy, tmp_path):
    with pytest.raises(InputError, match=r"no model at .* such as .*papers"):
        load(tmp_path)
    with pytest.raises(InputError, match="no model at"):
        load(tmp_path / "nowhere")


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-9])])
@pytest.mark.parametrize(
    "name", ["saved_model.pb", "model_card.json", "variables/*.index", "variables/*.data*", "*/encoder.json"]
)
def test_a_damaged_model_names_the_file(copy, name, damage):
    (file,) = copy.glob(name)
    damage(file)
    with pytest.raises(InputError, match="damaged") as caught:
        load(copy.parent)
    assert file.name in str(caught.value)


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "model_card.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        load(copy)


def test_the_report_displays_in_a_sandbox_and_saves(matrix, tmp_path):
    assert matrix.model.report().save(tmp_path / "r.html").read_text() == "<h1>Report</h1>"
    frame = Page('"><script>')._repr_html_()
    assert frame.startswith("<iframe sandbox ") and "<script>" not in frame


def test_predicting_is_quiet_and_imports_neither_keras_nor_nsl_nor_training(matrix, tmp_path):
    np.save(tmp_path / "words.npy", matrix.graph.columns[0].values.toarray())
    code = (
        "import sys; from nsl_nodenet.cli.main import main; "
        "sys.modules['neural_structured_learning'] = sys.modules['nsl_nodenet.training'] = None; "
        "sys.exit(main() or 'keras' in sys.modules)"
    )
    arguments = ["predict", matrix.path, tmp_path / "words.npy", "--quiet"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 41)
