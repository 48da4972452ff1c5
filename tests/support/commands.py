"""Runs the `worthit` command, in this process or in one of its own."""

import contextlib
import io
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

WORTHIT = str(Path(sys.executable).with_name("worthit"))


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def run_here(*arguments, code=0):
    """Quick, since everything is imported already. Asserts the exit code, unless `code` is None."""
    from worthit_flows.cli import main

    stdout, stderr, status = _stream(), _stream(), 0
    with (
        mock.patch.object(sys, "argv", ["worthit", *map(str, arguments)]),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return _checked(
        Outcome(status, stdout.buffer.getvalue().decode(), stderr.buffer.getvalue().decode()), code
    )


def run_process(*arguments, code=0, env=None, encoding="utf-8", **options):
    """As a user would run it. A flow costs seconds this way."""
    command = [WORTHIT, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding=encoding, timeout=600, env=os.environ | (env or {}), **options
    )
    return _checked(Outcome(done.returncode, done.stdout, done.stderr), code)


def words_of(command):
    """A printed command as this system's shell splits it: on Windows, PowerShell."""
    if os.name != "nt":
        return shlex.split(command)
    words = re.findall(r"""["]([^"]*)"|'((?:[^']|'')*)'|(\S+)""", command)
    return [double + single.replace("''", "'") + bare for double, single, bare in words]


def _stream():
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n", write_through=True)


def _checked(outcome, code):
    assert code in (None, outcome.code), f"exit {outcome.code}\n{outcome.stdout}\n{outcome.stderr}"
    return outcome
