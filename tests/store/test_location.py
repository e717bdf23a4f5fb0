import pytest

from textpci_dist.store.location import Location


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    file = Location.of(tmp_path) / "file"
    file.write_bytes(b"old")

    def fail_midway():
        with file.writing() as stream:
            stream.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}
