"""A small project whose runs a test can steer through files."""

import random
from pathlib import Path

from worthit.storage import write_text

# Each step notes its process in "pid", hangs while "hang" exists, and fails once for each file "fault*".
PLUGIN = """
import os, time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
import worthit
from worthit.training import Solver

@dataclass(frozen=True, kw_only=True)
class Steered(Solver):
    name: ClassVar[str] = "steered"

    def step(self, objective, parameters, memory):
        Path("pid").write_text(str(os.getpid()))
        while Path("hang").exists():
            time.sleep(0.05)
        for fault in Path().glob("fault*"):
            fault.unlink()
            raise ConnectionError("the share is away")
        return parameters - 0.5 * objective(parameters)[1]

@worthit.hookimpl
def register_optimizers():
    return [Steered]

@worthit.hookimpl
def run_finished(event):
    with open("events", "a") as file:
        print(event.name, event.status, file=file)
"""


def write_experiment(folder, name="prices", more=""):
    """Also writes the plugin and the data, unless they are there."""
    folder = Path(folder).absolute()
    if not (folder / "steered.py").exists():
        write_text(folder / "steered.py", PLUGIN)
        write_rows(folder, 300)
    options = 'data = "rows.csv"\ntarget = "y"\noptimizer = "steered"\nepochs = 20\nplugin = "steered.py"'
    write_text(folder / f"{name}.toml", f'flow = "train"\n{options}\nretry_delay = 1\n{more}\n')
    return folder / f"{name}.toml"


def write_rows(folder, count, shuffled=False):
    """A larger count gives the same rows and more."""
    rng = random.Random(0)
    rows = [(a := rng.gauss(0, 1), b := rng.gauss(0, 1), 3 * a - b + rng.gauss(0, 0.5)) for _ in range(count)]
    labels = [row[2] for row in (rng.sample(rows, count) if shuffled else rows)]
    lines = [f"{a:.4f},{b:.4f},{y:.4f}\n" for (a, b, _), y in zip(rows, labels, strict=True)]
    write_text(Path(folder) / "rows.csv", "a,b,y\n" + "".join(lines))
