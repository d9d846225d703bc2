import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet.graph import Column, Kind, Labels, matrix_column
from nsl_nodenet.graph.leaks import without_leaks

ROWS = 600
CODES = np.random.default_rng(0).integers(3, size=ROWS)


def column(values, name="suspect", kind=None):
    values = np.asarray(values)
    if values.dtype.kind in "UO":
        return Column(name, kind or Kind.CATEGORY, values.astype(object))
    return Column(name, Kind.NUMBER, values.astype("f4"))


def leaks(*columns, codes=CODES, labels=None, kept=()):
    labels = labels or Labels.from_codes(codes, [f"class {code}" for code in range(codes.max() + 1)])
    noise = column(np.random.default_rng(1).integers(2, size=len(labels.known)), "noise")
    return without_leaks([*columns, noise], labels, kept)[1]


def slipped(codes, share):
    wrong = np.random.default_rng(2).random(len(codes)) < share
    return np.where(wrong, (codes + 1) % (codes.max() + 1), codes)


SUBFIELDS = CODES * 100 + np.random.default_rng(3).integers(15, size=ROWS)


@pytest.mark.parametrize(
    "values",
    [
        slipped(CODES, 0.02) * 10,
        np.array(["x", "y", "z"])[slipped(CODES, 0.02)],
        SUBFIELDS,
        SUBFIELDS.astype(str),
        slipped(CODES, 0.01) == 1,
        np.where(np.arange(ROWS) % 2, CODES.astype(str), ""),
    ],
    ids=["recoded", "renamed", "subfield code", "subfield", "one class", "half filled"],
)
def test_a_column_that_all_but_determines_the_label_is_left_out_unless_kept(values):
    assert leaks(column(values)) == ["suspect"]
    assert leaks(column(values), kept=["suspect"]) == []


@pytest.mark.parametrize(
    "values",
    [slipped(CODES, 0.1), np.arange(ROWS).astype(str), CODES + np.arange(ROWS) % 10 / 20],
    ids=["strong", "unique", "measured"],
)
def test_a_fair_feature_stays(values):
    assert leaks(column(values)) == []


def test_a_rare_class_keeps_its_features_and_loses_its_copy():
    rng = np.random.default_rng(0)
    fraud = (rng.random(2000) < 0.03).astype(int)
    hint, idle = rng.random(2000) < np.where(fraud, 0.7, 0.01), rng.random(2000) < 0.01
    columns = column(hint, "hint"), column(idle, "idle"), column(np.where(fraud, "refund", ""), "outcome")
    assert leaks(*columns, codes=fraud) == ["outcome"]


def test_copies_of_documents_do_not_make_their_columns_look_like_leaks():
    document = np.arange(ROWS) % 60
    titles = column(
        [f"A title that is long enough to identify paper {n}" for n in document], "title", Kind.TEXT
    )
    assert leaks(titles, column(document.astype(str), "author"), codes=CODES[document]) == []


def test_few_rows_can_follow_their_labels_by_chance_but_not_spell_them():
    codes = np.array([0, 0, 1, 1, 0, 1])
    assert leaks(column(codes * 5), column([f"CLASS-{code}" for code in codes], "name"), codes=codes) == [
        "name"
    ]


def test_one_of_several_labels_gives_them_away():
    labels = Labels.from_sets([[f"main {code}", f"extra {row % 7}"] for row, code in enumerate(CODES)])
    assert leaks(column(np.array(["x", "y", "z"])[CODES]), labels=labels) == ["suspect"]


@pytest.mark.parametrize("density", [0.02, 1])
def test_a_wide_table_loses_only_its_leaks(density):
    cells = np.ceil(3 * sparse.random_array((ROWS, 2000), density=density, rng=0).toarray())
    matrix = np.column_stack([cells, slipped(CODES, 0.01), SUBFIELDS, CODES == 2, slipped(CODES, 0.15)])
    parts = (*map(str, range(2000)), "recoded", "subfield", "marker", "strong")
    assert leaks(matrix_column(matrix, parts=parts)) == ["recoded", "subfield", "marker"]


@pytest.mark.parametrize("symbols", ["😀🎉🔥💧", "+-*/"])
def test_texts_of_symbols_do_not_spell_classes_of_symbols(symbols):
    rng = np.random.default_rng(0)
    texts = column([" ".join(rng.choice(list(symbols), 5)) for _ in range(ROWS)], kind=Kind.TEXT)
    assert leaks(texts, labels=Labels.from_codes(CODES, ["👍", "👎", "?"])) == []


def test_a_documents_own_text_stays_even_if_few_texts_recur():
    texts = column([f"phrase {n}" for n in SUBFIELDS], "title", Kind.TEXT)
    labels, noise = Labels.from_codes(CODES, "abc"), column(np.arange(ROWS) % 2, "noise")
    assert without_leaks([texts, noise], labels)[1] == ["title"]
    assert without_leaks([texts, noise], labels, prose=["title"])[1] == []
    assert without_leaks([texts], labels)[1] == []
