import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.outputs import atomic_file, check_not_an_input


def test_a_file_is_replaced_only_on_success(tmp_path):
    path = tmp_path / "new" / "out.csv"
    with atomic_file(path) as staged:
        staged.write_text("first")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as staged:
        staged.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "first" and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", [".", "file/out.csv"])
def test_an_unwritable_place_is_refused_before_the_work(name, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"), atomic_file(tmp_path / name):
        pytest.fail("the work began")


def test_an_input_is_known_under_any_name_and_texts_are_not_inputs(tmp_path):
    (tmp_path / "papers.csv").touch()
    (tmp_path / "link.csv").symlink_to("papers.csv")
    check_not_an_input(tmp_path / "papers.csv", ["long " * 999, "a\0b", 3])
    with pytest.raises(InputError, match="is the input"):
        check_not_an_input(tmp_path / "papers.csv", tmp_path / "link.csv")
