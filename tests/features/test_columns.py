import pickle
import subprocess
import sys
from dataclasses import replace
from datetime import date, datetime
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.features import encoder as encoder_module
from nsl_nodenet.features import terms
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.numbers import read_days
from nsl_nodenet.features.scalings import SCALINGS
from nsl_nodenet.features.transform import EMPTY_NUMBER
from nsl_nodenet.features.words import rules_for, split
from nsl_nodenet.graph import Column, ColumnSpec, Kind, matrix_column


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
    alone, many = (
        split(np.array([text] * n, object), rules_for(ColumnSpec("c", Kind.TEXT))) for n in (1, 50)
    )
    found = [alone.spellings[code] for code in alone.codes]
    assert [many.spellings[code] for code in many.codes] == found * 50
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Queries of multi-agent Systems!", ["the", "query", "of", "multi", "agent", "system"]),
        ("good👍🏽🎉 ❤️", ["good", "👍", "🎉", "❤"]),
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
        "c: graph model": 0.75 * rare * opening,
    }
    weights["c: tree"] = rare
    length = np.linalg.norm(list(weights.values()))
    found = features("Graphs, models " + "unseen " * 8 + "tree graph")
    assert found == pytest.approx({name: weight / length for name, weight in weights.items()})
    assert features("never seen") == features("") == {}


def test_short_texts_also_know_a_new_word_by_its_parts():
    titles = ["neural parsing", "neurons parse"]
    encoder, _ = Encoder.fit_transform([column(Kind.TEXT, titles)], "tfidf")
    assert fit(Kind.TEXT, titles)[1]("neurology").keys() == {"c: neu*", "c: *neur*"}
    found = encoder.terms([column(Kind.TEXT, ["Neurology, neural parsing"])])
    assert {found.names[index] for index in found.values.indices} == {
        f"c: {term}" for term in ("neurology", "neural", "parsing", "neural parsing")
    }
    assert fit(Kind.TEXT, [f"{title} " * 20 for title in titles])[1]("neurology") == {}


def test_terms_are_found_as_the_text_spells_them():
    texts = [column(Kind.TEXT, ["One sandbox; two Sandboxes: Naïve queries", "naive query 图书"])]
    found = Encoder.fit(texts, "modified-tfidf").terms(texts)
    first, second = (
        {found.spelled(term, row).removeprefix("c: ") for term in found.values[[row]].indices}
        for row in (0, 1)
    )
    assert first > {"sandbox", "Sandboxes", "two Sandboxes", "Naïve queries"}
    assert second == {"naive", "query", "图", "书", "naive query", "query 图", "图 书"}


def test_text_columns_share_a_vocabulary_and_the_shortest_opens():
    title = column(Kind.TEXT, ["graph", "tree"], "title")
    abstract = column(Kind.TEXT, ["so " * 10 + "forest", "so " * 10 + "graph"], "abstract")
    encoder, encoded = Encoder.fit_transform([abstract, title], "tfidf")
    in_title, in_abstract = encoded[:, [encoder.feature_names.index("title/abstract: graph")]].toarray()[:, 0]
    assert in_title / in_abstract == pytest.approx(1 + log(2), rel=0.1)


def test_emoji_are_learnt_and_a_column_without_words_is_named(capsys):
    assert fit(Kind.TEXT, ["🎉😀", "🔥"])[1]("🔥💧") == pytest.approx({"c: 🔥": 1})
    assert capsys.readouterr().err == ""
    fit(Kind.TEXT, [":-)", ":-("])
    assert "'c' adds nothing" in capsys.readouterr().err


def test_the_known_share_counts_words():
    encoder, _ = Encoder.fit_transform([column(Kind.TEXT, ["graph model", "tree"])], "tfidf")
    shares = encoder.known_share([column(Kind.TEXT, ["Graphs and trees, graphs", "ganz anders", ""])])
    assert shares.tolist() == [0.75, 0, 0]
    numbers = [column(Kind.NUMBER, [1, 2])]
    assert Encoder.fit_transform(numbers, "tfidf")[0].known_share(numbers).tolist() == [1, 1]


def test_a_format_1_vocabulary_keeps_its_rules_and_its_order():
    """It has no function words, and the cap may have kept a pair but not its second word."""
    stored = b"""{"scaling": "tfidf", "gains": [1.0], "transforms": [{"modified": false,
        "vocabulary": ["tree", "graph model", "graph"], "weights": {"float32": [1, 2, 3]}}]}"""
    encoder = Encoder.from_files({"encoder.json": stored}.__getitem__, [ColumnSpec("c", Kind.TEXT)])
    for each in (encoder, Encoder.from_files(encoder.files().__getitem__, encoder.input_specs)):
        assert each.feature_names == ["c: tree", "c: graph model", "c: graph"]
        found = each.transform([column(Kind.TEXT, ["Graphs of the 🎉 model"])])
        np.testing.assert_allclose(dense(found), np.array([[0, 2, 3]]) / 13**0.5, rtol=1e-6)


def test_the_vocabulary_keeps_the_commonest_terms_and_none_of_one_row(monkeypatch):
    tags = [f"all own{row} half{row % 2} tenth{row % 10}" for row in range(200)]
    assert Encoder.fit_transform([column(Kind.TOKENS, tags)], "tfidf")[0].width == 13
    monkeypatch.setattr(terms, "MAX_WORDS", 3)
    encoder, _ = Encoder.fit_transform([column(Kind.TOKENS, tags)], "tfidf")
    assert encoder.feature_names == ["c: all", "c: half0", "c: half1"]


def test_tokens_and_categories_are_taken_as_spelled():
    assert fit(Kind.TOKENS, ["C++ the", "C"])[1]("C++ the c").keys() == {"c: C++", "c: the"}
    _, features = fit(Kind.CATEGORY, ["New York", "York", ""], "modified-tfidf")
    assert features(" New York") == pytest.approx({"c: New York": 1})
    assert features("Paris") == features("") == {}


def test_a_list_is_split_as_its_column_was_in_training():
    authors = replace(column(Kind.TOKENS, ["Hullman, J.;Drucker, S."]), notation=";")
    encoder, encoded = Encoder.fit_transform([authors], "tfidf")
    assert encoder.feature_names == ["c: Drucker, S.", "c: Hullman, J."]
    respelled = encoder.transform([column(Kind.TOKENS, ["['Drucker, S.', 'Hullman, J.']"])])
    np.testing.assert_array_equal(dense(respelled), dense(encoded))


def test_an_outlier_neither_flattens_the_other_numbers_nor_explodes():
    encoded, features = fit(Kind.NUMBER, [*range(1000), 1e12])
    assert (np.diff(encoded[:, 0]) > 0).all() and encoded[999, 0] - encoded[0, 0] > 1
    assert features(3e38) == {"c": 6}
    assert features(np.nan) == features(np.inf) == features(EMPTY_NUMBER) == {}


def test_an_empty_number_differs_from_every_value():
    _, features = fit(Kind.BOOLEAN, [0, 1, np.nan])
    assert features(np.nan) == {"c: empty": 1}
    assert (features(0), features(1)) == (pytest.approx({"c": -1}), pytest.approx({"c": 1}))


@given(st.datetimes(datetime(1500, 1, 1), datetime(2500, 1, 1)))
def test_dates_are_counted_as_the_calendar_does(moment):
    whole, exact = read_days(np.array([moment.date().isoformat(), moment.isoformat()], object))
    assert whole == (moment.date() - date(2000, 3, 1)).days
    assert exact - whole == pytest.approx(moment.hour / 24 + moment.minute / 1440, abs=0.02)


def test_dates_keep_their_order_and_weekday():
    _, features = fit(Kind.DATE, ["2001-05-01", "2024-01-31", ""])
    first, later = features("2020-06-02"), features("2020-06-09")
    assert first["c"] < later["c"] and first["c: day of week (sin)"] == later["c: day of week (sin)"]
    assert features("") == {"c: empty": 1}
    assert features("2020-06-02T03:00+09:00") == features("2020-06-01T18:00:00Z") != first


def test_a_malformed_date_is_marked_and_counts_as_empty():
    encoder, _ = Encoder.fit_transform([column(Kind.DATE, ["2001-05-01", "2024-01-31"])], "tfidf")
    dates = [column(Kind.DATE, ["2024-02-29", "", "2023-02-29", "02/06/2020"])]
    assert encoder.malformed(dates).tolist() == [False, False, True, True]
    assert encoder.transform(dates).any(axis=1).tolist() == [True, False, False, False]


def test_a_later_year_or_date_counts_as_the_last_one_of_training():
    _, years = fit(Kind.NUMBER, range(2000, 2011))
    assert years(2030) == years(2010) != years(2009)
    _, dates = fit(Kind.DATE, ["2024-01-02", "2024-06-04"])
    assert dates("2025-01-07") == pytest.approx(dates("2024-06-04"))  # a Tuesday too
    assert dates("2025-01-08") != pytest.approx(dates("2024-06-04"))


@pytest.mark.parametrize("kind", [kind for kind in Kind if kind is not Kind.MATRIX])
def test_a_column_that_was_always_empty_says_nothing(kind):
    encoded, features = fit(kind, ["" if kind.holds_strings else np.nan] * 3)
    assert np.isfinite(encoded).all() and "c" not in features("2024-01-01" if kind.holds_strings else 5)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return [
        column(
            Kind.TEXT, [" ".join(f"w{w}" for w in row) for row in rng.integers(900, size=(150, 25))], "text"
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
    restored = Encoder.from_files(encoder.files().__getitem__, [each.spec for each in table])
    for copy in (restored, pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(copy.transform(table).toarray(), encoded.toarray())


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(0)])
def test_products_and_terms_are_those_of_the_features(table, rows):
    encoder, encoded = Encoder.fit_transform(table, "standard")
    columns, features = [each.take(rows) for each in table], encoded.toarray()[rows]
    kernel = np.random.default_rng(0).normal(size=(encoder.width, 3)).astype(np.float32)
    np.testing.assert_allclose(encoder.times(columns, kernel), features @ kernel, atol=1e-5)
    found = encoder.terms(columns)
    np.testing.assert_allclose((found.values @ found.parts).toarray(), features, atol=1e-6)
    assert len(found.names) == found.values.shape[1]


def test_other_columns_than_the_fitted_ones_are_refused(table):
    with pytest.raises(
        InputError, match=r"takes text \(text\), vector \(16 numbers\), number \(number\), but"
    ):
        Encoder.fit_transform(table, "tfidf")[0].transform(table[1:])


def test_encoding_loads_no_slow_library(table):
    columns = [*table, column(Kind.DATE, ["2024-01-31"] * 150), column(Kind.CATEGORY, ["é"] * 150)]
    columns.append(column(Kind.TEXT, ["Naïve"] * 150))
    program = (
        "import pickle, sys; encoder, columns = pickle.load(sys.stdin.buffer); encoder.transform(columns); "
        "print(*{'tensorflow', 'keras', 'pandas', 'sklearn'} & set(sys.modules))"
    )
    given = pickle.dumps((Encoder.fit_transform(columns, "tfidf")[0], columns))
    done = subprocess.run([sys.executable, "-c", program], input=given, capture_output=True, check=True)
    assert done.stdout.strip() == b""


@pytest.mark.parametrize("first", [0, 1], ids=["sparse", "dense"])
def test_chunking_changes_nothing(table, first, monkeypatch):
    _, whole = Encoder.fit_transform(table[first:], "standard")
    monkeypatch.setattr(encoder_module, "_CHUNK_CELLS", 1000)
    np.testing.assert_allclose(
        dense(Encoder.fit_transform(table[first:], "standard")[1]), dense(whole), atol=1e-6
    )
