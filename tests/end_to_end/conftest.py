import shutil

import pytest

from support import manual


@pytest.fixture
def reader(workspace, examples, tmp_path, monkeypatch):
    """Stands where the manual's reader does: in a copy of the example files, with the usual workspace."""
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("WORTHIT_HOME", str(tmp_path / ".worthit"))
    monkeypatch.setenv("COLUMNS", str(manual.WIDTH))
