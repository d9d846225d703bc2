import json
from datetime import date, datetime
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet.features import encoder as encoder_module
from nsl_nodenet.features import terms
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.numbers import _days
from nsl_nodenet.features.scalings import SCALINGS
from nsl_nodenet.features.words import text_terms
from nsl_nodenet.graph import Column, Kind, matrix_column
from nsl_nodenet.tf_import import tf


def column(kind, values, name="c"):
    return Column(name, kind, np.array(values, object if kind.holds_strings else np.float32))


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def fit(kind, values, scaling="tfidf"):
    """The encoded values, and a function from further values to their features by name."""
    encoder, encoded = Encoder.fit_transform([column(kind, values)], scaling)

    def features(value):
        (row,) = dense(encoder.transform([column(kind, [value])]))
        return {name: value for name, value in zip(encoder.feature_names, row, strict=True) if value}

    return dense(encoded), features


def words(text):
    return [term.decode() for term in text_terms(tf.constant([text]))[0].numpy()[::2]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Queries of multi-agent Systems!", ["query", "multi", "agent", "system"]),
        ("class analysis, corpus\tgas\u00a0R2", ["class", "analysis", "corpus", "gas", "r2"]),
        ("Naïve nai\u0308ve ＧＰＵ eﬃcient Straße", ["naive", "naive", "gpu", "efficient", "strasse"]),
        ("ГРАФЫ, ΛΌΓΟΣ λόγος", ["графы", "λογοσ", "λογοσ"]),
        ("图神经GNN网络。", ["图", "神", "经", "gnn", "网", "络"]),
        ("हिन्दी भाषा، العربية", ["हिन्दी", "भाषा", "العربية"]),
        ("น้ำดี", ["น้", "ำ", "ดี"]),
        (" ... ", []),
    ],
)
def test_words_in_any_script(text, expected):
    assert words(text) == expected


def test_text_weights_match_a_hand_calculation():
    _, features = fit(Kind.TEXT, ["graph model", "graph", "tree"])
    common, rare = log(4 / 3) + 1, log(4 / 2) + 1
    opening = 1 + log(2)
    weights = {
        "c: graph": common * (1 + log(2 + 1)),
        "c: model": rare * opening,
        "c: graph model": rare * opening,
    }
    weights["c: tree"] = rare
    length = np.linalg.norm(list(weights.values()))
    found = features("Graphs of models " + "unseen " * 8 + "tree graph")
    assert found == pytest.approx({name: weight / length for name, weight in weights.items()})
    assert features("never seen") == features("") == {}


@given(st.lists(st.text(max_size=30) | st.sampled_from(["", "graph model", "the"]), min_size=1, max_size=6))
def test_a_texts_features_do_not_depend_on_its_neighbours_in_the_batch(texts):
    texts = column(Kind.TEXT, texts)
    encoder, together = Encoder.fit_transform([texts], "tfidf")
    alone = [dense(encoder.transform([texts.take([row])])) for row in range(len(texts.values))]
    np.testing.assert_allclose(np.vstack(alone), dense(together), atol=1e-6)


def test_the_vocabulary_keeps_the_commonest_terms_and_none_of_one_row(monkeypatch):
    tags = [f"all own{row} half{row % 2} tenth{row % 10}" for row in range(200)]
    assert Encoder.fit_transform([column(Kind.TOKENS, tags)], "tfidf")[0].width == 13
    monkeypatch.setattr(terms, "MAX_TERMS", 3)
    encoder, _ = Encoder.fit_transform([column(Kind.TOKENS, tags)], "tfidf")
    assert encoder.feature_names == ["c: all", "c: half0", "c: half1"]


def test_tokens_and_categories_are_taken_as_spelled():
    assert fit(Kind.TOKENS, ["C++ the", "C"])[1]("C++ the c").keys() == {"c: C++", "c: the"}
    _, features = fit(Kind.CATEGORY, ["New York", "York", ""], "modified-tfidf")
    assert features(" New York") == pytest.approx({"c: New York": 1})
    assert features("Paris") == features("") == {}


def test_an_outlier_neither_flattens_the_other_numbers_nor_explodes():
    encoded, features = fit(Kind.NUMBER, [*range(1000), 1e12])
    assert (np.diff(encoded[:, 0]) > 0).all() and encoded[999, 0] - encoded[0, 0] > 1
    assert features(3e38) == {"c": 6}
    assert features(np.nan) == features(np.inf) == {}


def test_an_empty_number_differs_from_every_value():
    _, features = fit(Kind.BOOLEAN, [0, 1, np.nan])
    assert features(np.nan) == {"c: empty": 1}
    assert (features(0), features(1)) == (pytest.approx({"c": -1}), pytest.approx({"c": 1}))


@given(st.datetimes(datetime(1500, 1, 1), datetime(2500, 1, 1)))
def test_dates_are_counted_as_the_calendar_does(moment):
    whole, exact = _days(tf.constant([moment.date().isoformat(), moment.isoformat()]), "c").numpy()
    assert whole == (moment.date() - date(2000, 3, 1)).days
    assert exact - whole == pytest.approx(moment.hour / 24 + moment.minute / 1440, abs=0.02)


def test_dates_keep_their_order_and_weekday():
    _, features = fit(Kind.DATE, ["2001-05-01", "2024-01-31", ""])
    first, later = features("2020-06-02"), features("2020-06-09")
    assert first["c"] < later["c"] and first["c: day of week (sin)"] == later["c: day of week (sin)"]
    assert features("") == {"c: empty": 1}
    with pytest.raises(tf.errors.InvalidArgumentError, match="ISO dates"):
        features("02/06/2020")


@pytest.mark.parametrize("kind", [kind for kind in Kind if kind is not Kind.MATRIX])
def test_a_column_that_was_always_empty_says_nothing(kind):
    encoded, features = fit(kind, ["" if kind.holds_strings else np.nan] * 3)
    assert np.isfinite(encoded).all() and "c" not in features("2024-01-01" if kind.holds_strings else 5)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return [
        column(
            Kind.TEXT, [" ".join(f"w{w}" for w in row) for row in rng.integers(900, size=(150, 30))], "text"
        ),
        matrix_column(rng.uniform(0, 1e4, (150, 16)), "vector"),
        column(Kind.NUMBER, rng.lognormal(10, 3, 150), "number"),
    ]


@pytest.mark.parametrize("scaling", SCALINGS)
def test_columns_weigh_about_the_same_under_every_scaling(table, scaling):
    encoder, encoded = Encoder.fit_transform(table, scaling)
    assert sparse.issparse(encoded) and encoded.has_canonical_format and encoded.dtype == np.float32
    for block in np.split(encoded.toarray(), [-17, -1], axis=1):
        assert 0.5 < np.sqrt((block**2).sum(axis=1).mean()) < 1.5
    stored = json.loads(json.dumps(encoder.to_json()))
    restored = Encoder.from_json(stored, [each.spec for each in table])
    np.testing.assert_array_equal(restored.transform(table).toarray(), encoded.toarray())


@pytest.mark.parametrize("first", [0, 1], ids=["sparse", "dense"])
def test_chunking_changes_nothing(table, first, monkeypatch):
    _, whole = Encoder.fit_transform(table[first:], "standard")
    monkeypatch.setattr(encoder_module, "_CHUNK_CELLS", 1000)
    monkeypatch.setattr(terms, "_CHUNK_CHARACTERS", 5000)
    np.testing.assert_allclose(
        dense(Encoder.fit_transform(table[first:], "standard")[1]), dense(whole), atol=1e-6
    )
