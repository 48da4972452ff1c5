"""`worthit benchmark` beside benchopt: the built-in problems, the same solvers and seeds, each to its HTML report.

benchopt's solvers call `worthit.training.fit`, so only the harness differs. It runs in both of its modes: starting each
solver afresh for every point of the curve, which is its default, and measuring through a callback. Nothing is tuned.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import psutil

OPTIMIZERS, SEEDS, EPOCHS = ["minibatch", "momentum", "adagrad", "adam", "lbfgs"], 5, 40
PROBLEMS = ["ill-conditioned", "sparse", "noisy", "network", "factorization"]

FILES = {
    "objective.py": """
from benchopt import BaseObjective
from worthit.training import Objective as Loss

class Objective(BaseObjective):
    name = "loss"
    def set_data(self, problem):
        self.problem, self.loss = problem, Loss(problem.model, problem.train, None, 0)
    def evaluate_result(self, parameters):
        return {"value": self.loss.measure(parameters)[0]}
    def get_one_result(self):
        return {}
    def get_objective(self):
        return {"problem": self.problem}
""",
    "datasets/generated.py": f"""
from benchopt import BaseDataset
from worthit.benchmarking.generated import generated_problem

class Dataset(BaseDataset):
    name = "generated"
    parameters = {{"kind": {PROBLEMS}}}
    def get_data(self):
        return {{"problem": generated_problem(self.kind, self.kind)}}
""",
    "solvers/ours.py": f"""
import itertools, os
import numpy as np
from benchopt import BaseSolver
from benchopt.stopping_criterion import NoCriterion
from worthit import training

MODE = os.environ["MODE"]

class Solver(BaseSolver):
    name = "worthit"
    parameters = {{"optimizer": {OPTIMIZERS}}}
    stopping_criterion = NoCriterion(strategy=MODE)
    def set_objective(self, problem):
        self.problem = problem
        self.start = self.weights = problem.model.initial(problem.train, np.random.default_rng(0))
    def warm_up(self):
        training.fit(self.problem.model, self.optimizer, self.problem.train, epochs=1)
    def get_next(self, stop):
        return stop + 1 if MODE == "callback" else min(max(stop + 1, int(1.5 * stop)), {EPOCHS})
    def run(self, stop):
        fit = lambda **options: training.fit(
            self.problem.model, self.optimizer, self.problem.train, curves=False, **options
        )
        if MODE == "iteration":
            self.weights = fit(epochs=stop).parameters if stop else self.start
            return
        def watch(progress):
            arrays = progress.state().arrays
            self.weights = arrays["run.parameters"] if "run.parameters" in arrays else arrays["run.table"][:, 0]
            stop()
        self.weights = self.start
        stop()
        fit(epochs={EPOCHS}, on_progress=watch)
    def get_result(self):
        return {{"parameters": self.weights}}
""",
}


def timed(command, folder, **env):
    """Seconds, and CPU seconds with all its children."""
    before, started = sum(psutil.Process().cpu_times()[2:4]), time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return f"{time.perf_counter() - started:.1f}", f"{sum(psutil.Process().cpu_times()[2:4]) - before:.1f}"


def main():
    harness.parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in FILES.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text)
        problems = "".join(f'[[problem]]\ngenerated = "{kind}"\n' for kind in PROBLEMS)
        (folder / "suite.toml").write_text(f"optimizers = {OPTIMIZERS}\nseeds = {SEEDS}\n{problems}")
        harness.print_header("", "seconds", "CPU seconds")
        ours = [harness.WORTHIT, "benchmark", "suite.toml", "--no-tune"]
        # Both sides then find the solvers compiled.
        timed([*ours, "--seeds", 1], folder, WORTHIT_HOME=f"{folder}/workspace")
        harness.print_row("worthit benchmark", *timed(ours, folder, WORTHIT_HOME=f"{folder}/workspace"))
        # Eleven points reach 40 epochs.
        for mode, points in (("iteration", 10), ("callback", EPOCHS)):
            theirs = [
                Path(sys.executable).with_name("python"),
                "-c",
                "from benchopt.cli import benchopt; benchopt()",
            ]
            theirs += [
                "run",
                ".",
                "--max-runs",
                points,
                "--n-repetitions",
                SEEDS,
                "--no-cache",
                "--no-display",
            ]
            harness.print_row(f"benchopt, by {mode}", *timed(theirs, folder, MODE=mode))


if __name__ == "__main__":
    main()
