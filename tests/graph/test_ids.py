import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsl_nodenet.graph.arrow import rewritten
from nsl_nodenet.graph.ids import LIST_REWRITES, normalise

OLD_DOI = "10.5555/0012-9658(2006)87[1465:AB]2.0.CO;2"


@pytest.mark.parametrize(
    ("spellings", "compared"),
    [
        (["10.5555/Ab", "https://doi.org/10.5555/AB", "http://dx.doi.org/10.5555/ab"], "10.5555/ab"),
        (["doi:10.5555/Ab", "DOI 10.5555/Ab.", "[10.5555/Ab]", "(doi:10.5555/ab)."], "10.5555/ab"),
        (["W12", " W12 ", "https://openalex.org/W12", "https://api.openalex.org/works/W12"], "W12"),
        (["12", "12.0", "PMID:12", "https://pubmed.ncbi.nlm.nih.gov/12/"], "12"),
    ],
)
def test_spellings_of_one_id(spellings, compared):
    assert normalise(pa.array(spellings)).to_pylist() == [compared] * len(spellings)


def test_other_ids_stay_apart():
    ids = ["Ab", "ab", "007", "7", "http://a.example/index.html", "http://b.example/index.html", "a."]
    assert normalise(pa.array(ids)).to_pylist() == ids


@given(st.lists(st.text("aW10./: [)", max_size=12), min_size=1))
def test_an_id_does_not_depend_on_those_beside_it(ids):
    alone = [normalise(pa.array([one]))[0].as_py() for one in ids]
    assert normalise(pa.array([*ids, "doi:10.5555/A"])).to_pylist()[:-1] == alone


@pytest.mark.parametrize("cell", ["a;{}", "a | {}", "a, {}", "a {}", "a\n{}", "['a', '{}']", '["a","{}"]'])
def test_lists_split_without_cutting_a_doi(cell):
    lines = rewritten(pa.array([cell.format(OLD_DOI)]), LIST_REWRITES["ids"])
    assert lines[0].as_py().split() == ["a", OLD_DOI]
