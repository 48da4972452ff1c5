"""Runs a page of the manual as a reader would, and compares the output that it shows with the real one.

docs/architecture.md says how a page marks its blocks.
"""

import contextlib
import io
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

import pytest

from support.commands import WORTHIT, run_here
from support.processes import running
from worthit import registry

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted(page for page in DOCS.rglob("*.md") if "examples" not in page.relative_to(DOCS).parts)
STEP = re.compile(
    r'^```(?P<language>bash|python|(?:csv|toml|text)(?= title))(?: title="(?P<title>.+?)")?\n(?P<text>.*?)^```'
    r"|^!\[[^]]*\]\((?P<picture>.+?)\)",
    re.MULTILINE | re.DOTALL,
)
CHECKED, BACKGROUND = "Output", "In a second terminal"
WIDTH = 100
_USUAL_SERVER = "http://127.0.0.1:8000"
_COMMAND = re.compile(r"(?:'[^']*'|.)+")
_NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)")
_VARYING = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d\b|\b[0-9a-f]{32}\b|\b[0-9a-f]{8}\b|─+")
_TIMES = re.compile(r"(?:seconds|ms per example)(?=.*\n─)")


def name_of(page):
    return page.relative_to(DOCS).with_suffix("").as_posix()


def steps_of(page):
    return list(STEP.finditer(page.read_text(encoding="utf-8")))


WORKED_PAGES = list(filter(steps_of, PAGES))


def follow(page):
    """Runs the page's blocks in this folder. Yields each shown output or picture, with what was last printed."""
    names, printed, server = {"__name__": __name__}, "", _USUAL_SERVER
    with contextlib.ExitStack() as servers:
        for step in steps_of(page):
            if step["picture"] or step["language"] == "text":
                yield step, printed.replace(f"{Path.cwd()}/", "")
            elif step["title"] == BACKGROUND:
                command = [WORTHIT, *shlex.split(step["text"])[1:], "--port", 0]
                server = (
                    servers.enter_context(running(*command, stdout=subprocess.PIPE)).stdout.readline().strip()
                )
                assert server.startswith("http://127.0.0.1:"), step["text"]
            elif step["title"]:
                Path(step["title"]).write_text(step["text"], encoding="utf-8")
            elif step["language"] == "bash":
                script = step["text"].replace(_USUAL_SERVER, server).replace("\\\n", " ")
                printed = "".join(map(_run, _COMMAND.findall(script)))
            else:
                with contextlib.redirect_stdout(io.StringIO()) as stdout:
                    exec(compile(step["text"], f"{page.name} (a block)", "exec"), names)
                printed = stdout.getvalue()


def _run(line):
    """A plain `worthit` command runs in this process, which spares its start-up."""
    if line.startswith("worthit ") and not re.search(r"[|<>$*;&]", re.sub("'.*?'", "", line)):
        outcome = run_here(*shlex.split(line)[1:])
        registry.reset()
        return outcome.stdout
    prologue = f"set -euo pipefail; PATH={shlex.quote(str(Path(WORTHIT).parent))}:$PATH\n"
    done = subprocess.run(["bash", "-c", prologue + line], capture_output=True, encoding="utf-8", timeout=900)
    assert done.returncode == 0, f"{line}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def excerpt(printed, shown):
    """The output as a page shows it: sentences are wrapped, and it is cut where `shown` ends in a line of dots."""
    wanted = shown.count("\n") - 1 if shown.endswith("\n...\n") else None
    kept = []
    for line in printed.strip("\n").splitlines():
        if wanted and len(kept) >= wanted:
            return "\n".join([*kept, "...\n"])
        if "  " in line or not line:
            kept.append(line.rstrip())
        else:
            indent = "  " * line.startswith("- ")
            kept += textwrap.wrap(
                line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
    return "\n".join([*kept, ""])


def assert_shown(shown, printed):
    """The words must be the same, and the numbers within 2%. Times, dates and run ids may differ."""
    expected, real = _parts(shown.removesuffix("...\n")), _parts(printed)
    if shown.endswith("\n...\n"):
        real = real[: len(expected)]
    close = [pytest.approx(part, rel=0.02) if isinstance(part, float) else part for part in expected]
    assert real == close, f"The page shows:\n{shown}\nBut this was printed:\n{printed}"


def _parts(text):
    text += "\n"
    if column := _TIMES.search(text):
        top = text.rfind("\n", 0, column.start()) + 1
        table, _, rest = text[top:].partition("\n\n")
        rows = [row[: column.start() - top] + row[column.end() - top :] for row in table.splitlines()]
        text = "\n".join([text[:top], *rows, rest])
    words = _NUMBER.sub(r" \1 ", _VARYING.sub(" ", text)).split()
    return [float(word.replace(",", "")) if _NUMBER.fullmatch(word) else word for word in words]


def advice_in(page):
    """The first shown answer of `worthit advise`."""
    return next(step for step in steps_of(page) if (step["text"] or "").startswith("Today:"))
