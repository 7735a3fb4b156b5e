import errno
import os

import pytest

from growboost.models import InputError, atomic_output, check_output


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out").write_text("earlier")
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)]
)
def test_a_failed_write_leaves_only_the_earlier_file(earlier, fault, raised):
    with pytest.raises(raised), atomic_output(earlier) as scratch:
        scratch.write_text("half")
        raise fault
    assert list(earlier.parent.iterdir()) == [earlier]
    assert earlier.read_text() == "earlier"


def test_a_write_goes_through_a_link_and_keeps_the_files_permissions(earlier):
    earlier.chmod(0o600)
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    with atomic_output(link) as scratch:
        scratch.write_text("later")
        assert scratch.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink()
    assert (earlier.read_text(), earlier.stat().st_mode & 0o777) == ("later", 0o600)


def test_unusable_outputs_are_refused_at_once(earlier):
    earlier.with_name("alias").symlink_to(earlier)
    earlier.with_name("loop").symlink_to("loop")
    os.mkfifo(earlier.with_name("pipe"))
    cases = {
        earlier.with_name("loop"): "Cannot write",
        earlier.with_name("long" * 100): "Cannot write",
        earlier.with_name("pipe"): "not a regular file",
        earlier.with_name("alias"): "is also an input",
        earlier.parent: "is a folder",
        earlier.parent / "absent" / "out": "Cannot write",
    }
    for path, message in cases.items():
        with pytest.raises(InputError, match=message):
            check_output(path, [earlier])


def test_a_read_only_file_is_not_replaced(earlier, monkeypatch):
    earlier.chmod(0o444)
    if os.geteuid() == 0:  # To root, everything is writable.
        monkeypatch.setattr(os, "access", lambda path, _: bool(os.stat(path).st_mode & 0o200))
    with pytest.raises(InputError, match="is read-only"):
        check_output(earlier)
