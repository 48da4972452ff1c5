"""What the benchmark scripts share: options, timing, peak memory and Markdown tables."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

WORTHIT = str(Path(sys.executable).with_name("worthit"))


def parser(description):
    """The options of every benchmark. Add the script's own before parsing."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, help="the folder of public data sets (see docs/performance.md)")
    return options


def best_seconds(*calls, repeats=3):
    """The fastest of several timings of each call. The calls take turns, so that a slow spell hits them all."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float
    stdout: str


def run(*command, env=None, cwd=None, until=None):
    """Runs a command to its end, or `until` it prints these bytes. Peak memory is sampled over all its processes."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), stdout=stdout, stderr=stderr, env=os.environ | (env or {}), cwd=cwd
        )
        peak, ready = 0, None
        while True:
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )
            with contextlib.suppress(psutil.TimeoutExpired):
                code = process.wait(0.1)
                break
            if until and not ready and until in os.pread(stdout.fileno(), 2**16, 0):
                ready = time.perf_counter()
                process.terminate()
        seconds = (ready or time.perf_counter()) - start
        stdout.seek(0)
        stderr.seek(0)
        if code:
            print(stderr.read(), file=sys.stderr)
            raise subprocess.CalledProcessError(code, command)
        return Measured(seconds, peak / 2**20, stdout.read())


def print_header(*titles):
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def cached(path):
    """The file, once it is in the page cache, so that neither side waits for the disk."""
    with path.open("rb") as file:
        while file.read(2**22):
            pass
    return path
