"""A row has the same features alone, among others, and in TensorFlow."""

from dataclasses import replace
from datetime import UTC, timedelta, timezone
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet.export.features import TensorEncoder
from nsl_nodenet.export.tensors import Store
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.scalings import SCALINGS
from nsl_nodenet.features.words import FORMAT_1_TEXT
from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.tf_import import tf

WORDS = [
    "Graphs",
    "graphical",
    "paragraph",
    "the",
    "of",
    "Queries",
    "Naïve",
    "nai\u0308ve",
    "ＧＰＵ",
    "Straße",
]
WORDS += ["ΛΌΓΟΣ", "图神经", "น้ำดี", "🎉", "❤️", "x-ray", "“so”", "\u0301", "a\x00b", "c\xa0d", "…"]
TAGS = ["c++", "Hullman, J.", "machine  learning", "Müller", "Mu\u0308ller", '"quoted"', ""]
ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=9)), timezone(-timedelta(hours=3, minutes=30))])
# The two libraries may know different editions of Unicode, so this leaves out the newest characters.
ANYTHING = st.text(st.characters(exclude_categories=["Cn", "Cs"]), max_size=8)


def joined(pieces, separators, most):
    return st.builds(
        str.join, st.sampled_from(separators), st.lists(st.sampled_from(pieces) | ANYTHING, max_size=most)
    )


ASCII_PIECES = st.sampled_from([word for word in WORDS if word.isascii()]) | st.characters(codec="ascii")
ASCII_TEXTS = st.builds(str.join, st.sampled_from([" ", ""]), st.lists(ASCII_PIECES, min_size=3, max_size=25))
CELLS = {
    Kind.TEXT: joined(WORDS, [" ", "", ", ", "\n"], 25) | ASCII_TEXTS,
    Kind.TOKENS: joined(TAGS, [";", " ; ", " "], 4) | st.lists(st.sampled_from(TAGS), max_size=3).map(str),
    Kind.CATEGORY: joined(TAGS, [" "], 1).map(" {}\t".format) | st.sampled_from(TAGS),
    Kind.DATE: st.dates().map(str) | st.datetimes(timezones=ZONES).map(str) | st.text("0123-T: ") | ANYTHING,
    Kind.NUMBER: st.floats(width=32) | st.integers(-5, 50),
    Kind.BOOLEAN: st.sampled_from([0, 1, np.nan]),
    Kind.MATRIX: st.lists(
        st.sampled_from([0, 0, 1, 3, -2.5, np.nan, np.inf, -3.4e38]), min_size=5, max_size=5
    ),
}


def column(spec, cells):
    return spec.column(np.array(cells, object if spec.kind.holds_strings else np.float32))


def training_column(kind, variant):
    rng = np.random.default_rng(0)
    spec = ColumnSpec("c", kind, 5 if kind is Kind.MATRIX else 1, notation=";" if variant == "list" else None)
    if kind is Kind.MATRIX:
        return spec.column((sparse.csr_array if variant == "sparse" else np.asarray)(rng.poisson(1, (30, 5))))
    cells = {
        Kind.TEXT: lambda: " ".join(rng.choice(WORDS, 60 if variant == "long" else 6)),
        Kind.TOKENS: lambda: spec.joiner.join(rng.choice(TAGS, 2)),
        Kind.CATEGORY: lambda: str(rng.choice(TAGS)),
        Kind.DATE: lambda: str(rng.choice(["", "2020-02-29", "2020-06-01T09:30:00", "2020-11-03"])),
    }.get(kind, lambda: rng.choice([0, 1, 1, 40, np.nan]))
    return column(spec, [cells() for _ in range(30)])


@cache
def back_ends(kind, variant, scaling):
    encoder, _ = Encoder.fit_transform([training_column(kind, variant)], scaling)
    if variant == "format 1":
        rules = replace(FORMAT_1_TEXT, gram_length=encoder.transforms[0].rules.gram_length)
        encoder = replace(encoder, transforms=(replace(encoder.transforms[0], rules=rules),))
    tensors = TensorEncoder(encoder, Store())

    @tf.function(autograph=False, reduce_retracing=True)
    def run(raw):
        blocks, checks = tensors([raw])
        return tensors.dense(blocks), checks

    shape, dtype = (
        [None, 5] if kind is Kind.MATRIX else [None],
        tf.string if kind.holds_strings else tf.float32,
    )
    return encoder, run.get_concrete_function(tf.TensorSpec(shape, dtype))


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


CASES = [(kind, "", "tfidf") for kind in Kind if kind is not Kind.MATRIX]
CASES += [(Kind.TEXT, "long", "tfidf"), (Kind.TEXT, "format 1", "tfidf"), (Kind.TEXT, "", "modified-tfidf")]
CASES += [(Kind.TOKENS, "list", "tfidf"), (Kind.TOKENS, "list", "modified-tfidf")]
CASES += [(Kind.MATRIX, layout, scaling) for layout in ("dense", "sparse") for scaling in SCALINGS]


@pytest.mark.parametrize(("kind", "variant", "scaling"), CASES)
@given(data=st.data())
def test_the_back_ends_agree_and_rows_do_not_affect_each_other(kind, variant, scaling, data):
    encoder, run = back_ends(kind, variant, scaling)
    rows = column(encoder.input_specs[0], data.draw(st.lists(CELLS[kind], min_size=1, max_size=4)))
    together = dense(encoder.transform([rows]))
    alone = [dense(encoder.transform([rows.take([row])])) for row in range(len(together))]
    features, checks = run(tf.constant(rows.values))
    assert np.isfinite(together).all()
    np.testing.assert_allclose(np.vstack(alone), together, atol=1e-6)
    np.testing.assert_allclose(features, together, atol=1e-5)
    assert (np.all(checks, axis=0) != encoder.malformed([rows])).all()


@pytest.mark.parametrize("variant", ["", "format 1"])
@given(cells=st.lists(CELLS[Kind.TEXT], min_size=1, max_size=3))
def test_every_term_of_a_text_is_found_in_it(variant, cells):
    encoder, _ = back_ends(Kind.TEXT, variant, "tfidf")
    terms = encoder.terms([column(encoder.input_specs[0], cells)])
    for row, term in zip(*terms.values.nonzero(), strict=True):
        assert all(word in cells[row] for word in terms.spelled(term, row).split(" ")[1:])
