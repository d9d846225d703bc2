import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.outputs import atomic_file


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
