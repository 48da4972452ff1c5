import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from worthit import InputError, WorthitError
from worthit.storage import load_folder, load_model, replacing, save_folder, to_jsonable, write_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "a.txt", "old")

    def fail_halfway():
        with replacing(tmp_path / "a.txt") as partial:
            partial.write_text("ne")
            raise OSError("full")

    with pytest.raises(OSError, match="full"):
        fail_halfway()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_folder_appears_only_when_it_is_whole(tmp_path):
    with replacing(tmp_path / "model") as partial:
        save_folder(partial, "thing", 1, {"é": [1.5]}, {"w": np.arange(3, dtype=np.float32)})
        assert not (tmp_path / "model").exists()
    content, arrays = load_folder(tmp_path / "model", "thing", 2)
    assert content == {"é": [1.5]}
    assert (arrays["w"].tolist(), arrays["w"].dtype) == ([0, 1, 2], np.float32)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such pipes, and its links need a privilege")
def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_text(tmp_path / "pipe", "new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)


def test_a_newer_format_is_refused(tmp_path):
    save_folder(tmp_path, "thing", 3, {})
    with pytest.raises(InputError, match=r"version 3.*up to version 2"):
        load_folder(tmp_path, "thing", 2)


def test_pickles_are_neither_written_nor_read(tmp_path):
    objects = np.array([{}], dtype=object)
    with pytest.raises(ValueError, match="pickle"):
        save_folder(tmp_path, "thing", 1, {}, {"w": objects})
    save_folder(tmp_path, "thing", 1, {}, {"w": np.zeros(1)})
    np.savez(tmp_path / "thing.npz", w=objects)
    with pytest.raises(WorthitError, match="damaged"):
        load_folder(tmp_path, "thing", 1)


def test_a_stored_model_cannot_name_code(tmp_path):
    save_folder(tmp_path, "stored-model", 1, {"kind": "os:getcwd"})
    with pytest.raises(InputError, match="unknown to this worthit"):
        load_model(tmp_path)


def test_json_is_strict():
    @dataclass
    class Result:
        values: np.ndarray
        path: Path
        hidden: object = field(repr=False)

    text = json.dumps(
        to_jsonable(Result(np.array([1, np.nan, np.inf]), Path("a"), object())), allow_nan=False
    )
    assert text == '{"values": [1.0, null, null], "path": "a"}'


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode_and_is_private_meanwhile(tmp_path, mode):
    (file := tmp_path / "out.csv").touch()
    file.chmod(mode)
    with replacing(file) as partial:
        partial.write_text("new")
        assert partial.stat().st_mode & 0o077 == 0
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", mode)
