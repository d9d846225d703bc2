"""A sentence encoder, from its folder to the export. The one here is a table of made-up word vectors."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nsl_nodenet import NodeNet
from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.text_model import TextModel, suggestion
from nsl_nodenet.graph import Column, Kind
from nsl_nodenet.serving.loading import load

onnxruntime = pytest.importorskip("onnxruntime")
tokenizers = pytest.importorskip("tokenizers")
huggingface_hub = pytest.importorskip("huggingface_hub")

WORDS = ["[PAD]", "[UNK]", "graph", "tree", "model", "network", "forest"]
VECTORS = np.float32([[9, 9, 9], [1, 1, 1], [4, 0, 0], [0, 3, 0], [0, 0, 2], [4, 0, 1], [0, 3, 1]])


def message(*fields):
    """A protocol buffer of (number, small integer or bytes) fields."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def onnx_lookup():
    """tokens = Gather(table, input_ids), by the field numbers of onnx.proto."""

    def tensor(name, element_type):
        return message((1, name), (2, message((1, message((1, element_type))))))

    node = message((1, b"table"), (1, b"input_ids"), (2, b"tokens"), (4, b"Gather"))
    table = message((1, len(WORDS)), (1, 3), (2, 1), (8, b"table"), (9, VECTORS.tobytes()))
    graph = message(
        (1, node), (2, b"lookup"), (5, table), (11, tensor(b"input_ids", 7)), (12, tensor(b"tokens", 1))
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    (tmp_path / "encoder/onnx").mkdir(parents=True)
    (tmp_path / "encoder/onnx/model.onnx").write_bytes(onnx_lookup())
    vocabulary = {
        "type": "WordLevel",
        "vocab": {word: at for at, word in enumerate(WORDS)},
        "unk_token": "[UNK]",
    }
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    (tmp_path / "encoder/tokenizer.json").write_text(json.dumps(tokenizer))
    return tmp_path / "encoder"


@pytest.fixture
def encoded_texts(monkeypatch):
    """Counts the texts that reach ONNX Runtime."""
    counts, run = [], onnxruntime.InferenceSession.run

    def counting(session, names, inputs):
        counts.append(len(inputs["input_ids"]))
        return run(session, names, inputs)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting)
    return counts


def texts(name="text", count=40, words=3):
    rng = np.random.default_rng(words)
    return Column(
        name, Kind.TEXT, np.array([" ".join(rng.choice(WORDS[2:5], words)) for _ in range(count)], object)
    )


def test_a_vector_is_the_pooled_tokens_at_unit_length(folder):
    found = TextModel.open(folder).vectors(["graph tree", "model", " ", "model " * 256 + "tree"])
    np.testing.assert_allclose(found, [[0.8, 0.6, 0], [0, 0, 1], [0, 0, 0], [0, 0, 1]], atol=1e-6)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    np.testing.assert_allclose(TextModel.open(folder).vectors(["graph tree"]), [[1, 0, 0]])


def test_each_text_is_encoded_once_and_kept_for_the_next_fit(folder, encoded_texts):
    columns = [texts()]
    _, first = Encoder.fit_transform(columns, "tfidf", str(folder))
    assert sum(encoded_texts) == 1 + len(set(columns[0].values))  # opening tries one text
    encoded_texts.clear()
    _, second = Encoder.fit_transform(columns, "tfidf", str(folder))
    assert sum(encoded_texts) == 1 and abs(first - second).max() == 0


def test_a_value_that_hardly_varies_is_not_magnified(folder):
    """Real encoders have such values, and a client's vector may be rounded."""
    known = Column("text", Kind.TEXT, np.array(["graph " * 255 + "tree", "model", "graph"] * 9, object))
    encoder = Encoder.fit([known], "tfidf", str(folder))
    text, vector = encoder.inputs([known])
    rounded = Column(vector.name, vector.kind, vector.values.round(2))
    assert 0 < abs(encoder.transform([text, rounded]) - encoder.transform([known])).max() < 0.01


def test_a_word_that_only_the_encoder_knows_is_classified(folder):
    labels = np.random.default_rng(0).choice(["graph", "tree"], 200)
    papers = pd.DataFrame({"text": [f"a {word} model" for word in labels], "label": labels})
    model = NodeNet(text_model=str(folder)).fit(papers, label="label", types={"text": "text"})
    new = pd.DataFrame({"text": ["a network model", "a forest model"]})
    assert list(model.predict(new)) == ["graph", "tree"]


def test_the_export_stands_alone_and_the_documented_client_gets_the_models_answer(
    folder, make_export, tmp_path
):
    columns = [texts("title"), texts("abstract", words=8)]
    exported = make_export(columns, tmp_path / "papers", str(folder))
    expected = exported.model.probabilities(columns)
    shutil.rmtree(folder)
    shutil.rmtree(tmp_path / "cache")
    for model in (load(exported.path), pickle.loads(pickle.dumps(load(exported.path)))):
        np.testing.assert_allclose(model.probabilities(columns), expected, atol=1e-6)
    assert not (tmp_path / "cache").exists()
    terms = model.encoder.terms(columns)
    assert "the text as a whole" in terms.names
    assert abs(terms.values @ terms.parts - model.encoder.transform(columns)).max() < 1e-6

    page = (Path(__file__).parents[2] / "docs/tf-serving.md").read_text(encoding="utf-8")
    client = re.search(r"```python\n(import numpy.*?)```", page, re.DOTALL)[1]
    names = {"title": columns[0].values[0], "abstract": columns[1].values[0]}
    exec(client.replace("saved_models/papers/1", Path(exported.path).as_posix()), names)
    found = exported.call("serving_default", **{name: [value] for name, value in names["instance"].items()})
    np.testing.assert_allclose(found["probabilities"], expected[:1], atol=1e-5)


def test_a_makers_name_finds_exported_weights_and_records_both_revisions(folder, tmp_path, monkeypatch):
    published = {
        "sentence-transformers/tiny": ("aaa", "tokenizer.json"),
        "Xenova/tiny": ("bbb", "onnx/model.onnx"),
    }
    asked = []

    def download(repository, file, revision):
        asked.append((repository, revision))
        commit, held = published[repository]
        if file != held:
            raise huggingface_hub.errors.EntryNotFoundError(file)
        return str(shutil.copytree(folder, tmp_path / "snapshots" / commit) / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    model = TextModel.open("sentence-transformers/tiny")
    assert model.revisions == {"sentence-transformers/tiny": "aaa", "Xenova/tiny": "bbb"}
    assert asked.count(("sentence-transformers/tiny", None)) == 1


def test_what_cannot_work_is_explained(folder):
    with pytest.raises(InputError, match="needs a text column"):
        Encoder.fit_transform([Column("n", Kind.NUMBER, np.ones(3, np.float32))], "tfidf", str(folder))
    (folder / "onnx/model.onnx").write_bytes(b"not a model")
    with pytest.raises(InputError, match="cannot be run as a sentence encoder"):
        TextModel.open(folder)
    (folder / "onnx/model.onnx").unlink()
    with pytest.raises(InputError, match=r"Found no onnx/model\.onnx"):
        TextModel.open(folder)


def test_it_is_suggested_for_short_texts_or_few_labels():
    assert "texts are short" in suggestion([texts()], 5_000)
    assert "Few documents" in suggestion([texts(words=100)], 200)
    assert suggestion([texts(words=100)], 5_000) is None
    assert suggestion([Column("n", Kind.NUMBER, np.ones(3))], 3) is None
