import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from nsl_nodenet.graph import Column, Kind
from nsl_nodenet.graph.copies import Contents, digests, originals

TITLE = "Learning on citation graphs without any neighbours"


def text(*values, name="title", kind=Kind.TEXT):
    return Column(name, kind, np.array(values, object))


def numbers(values, name="x"):
    values = np.asarray(values, np.float32)
    return Column(name, Kind.MATRIX if values.ndim == 2 else Kind.NUMBER, values)


def first_of(*columns):
    return originals(columns, np.ones(columns[0].values.shape[0], bool))


def test_digests_never_change_because_exported_models_hold_them():
    columns = [text(TITLE, "naïve"), numbers([1.5, np.nan]), numbers([[0, 1], [2, 0]])]
    contents = Contents.of(columns)
    assert (
        contents.digests.tolist() == digests(columns).tolist() == [7567321802329877561, 2877648216386409486]
    )
    assert contents.keys.tolist() == [7066716014617922799, 11558878307075783260]


@given(arrays("f4", (6, 4), elements=st.sampled_from([0, -0.0, 1, 2, 0.75, np.nan, -np.nan])))
def test_a_digest_depends_on_the_rows_values_alone(matrix):
    dense = digests([numbers(matrix)])
    assert (dense == digests([Column("x", Kind.MATRIX, sparse.csr_array(matrix))])).all()
    assert dense[4] == digests([numbers(matrix[4:5])])[0]
    cells = np.nan_to_num(matrix, nan=9)
    assert ((dense[:, None] == dense) == (cells[:, None] == cells).all(axis=2)).all()


def test_swapping_two_columns_values_changes_the_digest():
    assert len(set(digests([text("a", "b"), text("b", "a")]))) == 2


def test_a_long_text_marks_copies_whatever_its_case_or_the_other_columns():
    titles = text(TITLE, "Another title, just as long as the first one", f" {TITLE.upper()}.")
    assert first_of(titles, numbers([3, 3, 41], "citations")).tolist() == [0, 1, 0]


def test_a_preferred_row_stands_for_its_copies():
    assert originals([text(TITLE, TITLE, TITLE)], np.array([False, True, True])).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "columns",
    [
        [numbers(np.arange(600) % 2), numbers(np.arange(600) % 101)],
        [numbers(np.random.default_rng(0).integers(2, size=(600, 8)))],
        [text(*[f"colour {n % 200}" for n in range(600)], kind=Kind.CATEGORY)],
        [text(*["Preface", "Editorial", "Index"] * 5)],
        [text(*[TITLE] * 300), numbers(np.arange(300))],
        [Column("x", Kind.MATRIX, sparse.csr_array(np.eye(100, dtype="f4")[np.arange(600) % 100]))],
    ],
)
def test_rows_that_agree_for_want_of_values_are_not_copies(columns):
    assert (first_of(*columns) == np.arange(columns[0].values.shape[0])).all()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_equal_rows_of_a_wide_matrix_are_copies(layout):
    rows = (np.random.default_rng(0).random((100, 300)) < 0.2).astype("f4")
    assert first_of(Column("x", Kind.MATRIX, layout(np.tile(rows, (3, 1))))).tolist() == [*range(100)] * 3


def test_two_measurements_identify_a_row_but_a_counter_does_not():
    measured = numbers(np.random.default_rng(0).normal(size=(300, 2)))
    assert Contents.of([measured]).distinctive().all()
    assert not Contents.of([numbers(np.arange(300))]).distinctive().any()
