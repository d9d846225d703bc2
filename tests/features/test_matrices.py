from math import log

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.scalings import SCALINGS, candidate_scalings
from nsl_nodenet.graph import Column, Kind

LAYOUTS = [np.asarray, sparse.csr_array]


def matrix(values, layout=np.asarray):
    return (Column("features", Kind.MATRIX, layout(np.array(values, np.float32))),)


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


def counts(rows=60, width=80):
    return np.random.default_rng(0).poisson(0.1, (rows, width))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_modified_tfidf_matches_a_hand_calculation(layout):
    words = [[1, 1, 0], [1, 0, 0], [1, 1, 1], [0, 0, 0]]
    common, middling, rare = log(4 / 4) + 1, log(4 / 3) + 1, log(4 / 2) + 1
    encoder, encoded = Encoder.fit_transform(matrix(words, layout), "modified-tfidf")
    expected = [[common / 2, middling / 2, 0], [common, 0, 0], [common / 3, middling / 3, rare / 3], [0] * 3]
    np.testing.assert_allclose(dense(encoded), expected, rtol=1e-6)
    unseen = encoder.transform(matrix([[0, 5, 1]], layout))
    np.testing.assert_allclose(dense(unseen), [[0, middling / 2, rare / 2]], rtol=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tfidf_matches_scikit_learn(layout):
    _, encoded = Encoder.fit_transform(matrix(counts(), layout), "tfidf")
    np.testing.assert_allclose(
        dense(encoded), TfidfTransformer().fit_transform(counts()).toarray(), atol=1e-6
    )


def test_standard_matches_scikit_learn_and_fills_empty_cells_with_the_mean():
    values = np.random.default_rng(0).normal(50, 3, (40, 4)).astype(np.float32)
    values[3, 1], values[:, 2] = np.nan, 0.1
    _, encoded = Encoder.fit_transform(matrix(values), "standard")
    np.testing.assert_allclose(encoded, np.nan_to_num(StandardScaler().fit_transform(values)), atol=1e-5)


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("fitted", LAYOUTS)
def test_the_layout_of_later_rows_changes_nothing(scaling, fitted):
    values = counts().astype(float)
    values[0, 0] = np.nan
    encoder, encoded = Encoder.fit_transform(matrix(values, fitted), scaling)
    assert sparse.issparse(encoded) == (fitted is sparse.csr_array)
    assert encoded.dtype == np.float32 and np.isfinite(dense(encoded)).all()
    for layout in LAYOUTS:
        np.testing.assert_allclose(
            dense(encoder.transform(matrix(values, layout))), dense(encoded), atol=1e-6
        )


def test_candidates_tell_words_from_measurements():
    assert candidate_scalings(matrix(counts(), sparse.csr_array))[0] == "tfidf"
    assert candidate_scalings(matrix(np.random.default_rng(0).normal(size=(20, 80))))[0] == "standard"


def test_an_unknown_scaling_lists_the_known_ones():
    with pytest.raises(InputError, match="modified-tfidf"):
        Encoder.fit_transform(matrix(counts()), "bm25")
