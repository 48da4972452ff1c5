"""Runs the `bash` and `python` blocks of each page of the manual, in order, in a copy of its example files."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.commands import WORTHIT
from worthit import registry
from worthit_flows.cli.reference import reference

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(
    r'^```(bash|python|toml(?= title))(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL
)


def run_commands(script, cli):
    """A block of nothing but plain `worthit` commands runs in this process, which spares their start-up."""
    lines = [line for line in script.replace("\\\n", " ").splitlines() if re.match(r"\s*[^#\s]", line)]
    if all(line.startswith("worthit ") and not re.search(r"[|<>$*;&]", line) for line in lines):
        for line in lines:
            cli(*shlex.split(line, comments=True)[1:])
            registry.reset()
        return
    prologue = f"set -euo pipefail; PATH={shlex.quote(str(Path(WORTHIT).parent))}:$PATH\n"
    done = subprocess.run(["bash", "-c", prologue + script], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
def test_a_page_works_as_written(page, cli, examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": __name__}
    for language, file, code in BLOCK.findall(page.read_text()):
        if file:
            (tmp_path / file).write_text(code)
        elif language == "bash":
            run_commands(code, cli)
        else:
            exec(compile(code, f"{page.name} (a block)", "exec"), names)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text() == reference()
