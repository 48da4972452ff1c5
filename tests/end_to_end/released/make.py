"""Makes `0.1.0.tar.xz`: a project folder as that release left it, with the output of its commands.

Run it with the Python of an environment that has release 0.1.0 and its `ocr-train` extra:

    PYTHONPATH=tests python tests/end_to_end/released/make.py
"""

import contextlib
import json
import os
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFont

from support.commands import run_here

TRAINING = [
    "train houses.csv --target price --drop rooms --name linear",
    "run nightly/train.toml",
    "train houses.csv --target style --name softmax",
    "train houses.csv --target lift --name logistic",
    "train houses.csv --target price --model mlp --epochs 20 --name mlp",
    "compare houses.csv --target price --name outside"
    " --model sklearn.ensemble.HistGradientBoostingRegressor:max_iter=2,8",
    "recommender fit ratings.csv --recommender als:rank=2 --name ratings",
    "recommender fit plays.csv --name log",
    "run nightly/online.toml",
    # The steps are too short to change a weight, so the weights stay coarse and compress well.
    "ocr train signs.jsonl --pipeline classic:model=./coarse --part reader --validation 0 --copies 1 --epochs 1"
    " --optimizer adam:lr=1e-12 --name ocr",
]
QUESTIONS = [
    *(f"predict {name} new.csv" for name in ("linear", "linear/1", "softmax", "logistic", "mlp", "outside")),
    "predict ratings pairs.csv",
    "recommender top ratings --user 1 --user stranger -n 3",
    "recommender top log --user 1 -n 3",
    "recommender similar log --item 3 -n 3",
    "predict stream new_clicks.csv",
    "predict ocr pictures.csv",
    "models",
    "models show linear",
    "runs -n 100",
]
SWEEP = "compare houses.csv --target price --name swept --plugin plain.py --optimizer plain:rate=0.1,0.2,0.3"
KINDS = [
    "optimizer",
    "model",
    "executor",
    "recommender",
    "stage",
    "pipeline",
    "distortion",
    "reader",
    "check",
]
FILES = {
    "nightly/train.toml": 'name = "linear"\nflow = "train"\ndata = "../houses.csv"\ntarget = "price"\n\n'
    '[schedule]\ncron = "0 3 * * *"\ntimezone = "Europe/Paris"\n',
    "nightly/online.toml": 'name = "stream"\nflow = "online"\nstream = "../clicks.csv"\ntarget = "click"\n'
    'cross = ["city*item"]\nbits = 12\n',
    "nightly/predict.toml": 'flow = "predict"\nmodel = "linear"\ndata = "../new.csv"\noutput = "../out.csv"\n',
    "nightly/films.toml": 'name = "ratings"\nflow = "recommender-fit"\ndata = "../ratings.csv"\n'
    'recommender = "als:rank=2"\n',
    "pairs.csv": "user,item\n1,2\n5,7\nstranger,3\n",
    "pictures.csv": "path\nsign.png\n",
    "plain.py": """import os
from dataclasses import dataclass

from worthit import hookimpl
from worthit.training import Solver


@dataclass(frozen=True, kw_only=True)
class Plain(Solver):
    name = "plain"
    rate: float = 0.1

    def step(self, objective, parameters, memory):
        if self.rate == 0.3 and "POWER_CUT" in os.environ:
            os._exit(9)
        return parameters - self.rate * objective(parameters)[1]


@hookimpl
def register_optimizers():
    return [Plain]
""",
}


def write_tables(rng):
    area, rooms, town = rng.uniform(30, 160, 900), rng.integers(1, 7, 900), rng.integers(0, 3, 900)
    houses = pl.DataFrame(
        {
            "area": area.round(1),
            "rooms": rooms,
            "age": pl.Series(rng.integers(0, 90, 900)).scatter(range(0, 900, 17), None),
            "town": np.array(["Lyon", "Nice", "Metz"])[town],
            "style": np.array(["flat", "house", "villa"])[np.digitize(rng.normal(area, 15), [70, 120])],
            "lift": np.where(rng.normal(area, 30) < 90, "yes", "no"),
            "price": rng.normal(2000 * area + 15_000 * rooms + 30_000 * town, 15_000).round(),
        }
    )
    houses[:700].write_csv("houses.csv")
    houses[700:].write_csv("later_houses.csv")
    houses[-6:].write_csv("new.csv")

    user, item = np.divmod(rng.permutation(60 * 30)[:900], 30)
    liking = (rng.normal(size=(60, 2))[user] * rng.normal(size=(30, 2))[item]).sum(axis=1)
    ratings = pl.DataFrame({"user": user, "item": item, "rating": (3 + liking).round().clip(1, 5)})
    ratings.write_csv("ratings.csv")
    ratings.filter(pl.col("rating") > 3).drop("rating").write_csv("plays.csv")


def write_stream():
    """The file stops amid its 1,201st event."""
    from worthit.online import generate_clicks

    clicks = generate_clicks(1500)
    rest = clicks[1200:].write_csv(include_header=False)
    Path("clicks.csv").write_text(clicks[:1200].write_csv() + rest[:5])
    Path("rest_of_clicks.txt").write_text(rest[5:])
    clicks[-4:].write_csv("new_clicks.csv")


def write_sign():
    from worthit import registry
    from worthit.ocr import OcrWeights

    image, font = Image.new("RGB", (320, 100), "white"), ImageFont.load_default(40)
    pen = ImageDraw.Draw(image)
    pen.text((40, 25), "Bakery", "black", font)
    image.save("sign.png")
    words = [{"text": "Bakery", "box": pen.textbbox((40, 25), "Bakery", font)}]
    Path("signs.jsonl").write_text(json.dumps({"image": "sign.png", "words": words}) + "\n")
    shipped = registry.create("pipeline", "classic").weights()
    coarse = {}
    for part, values in shipped.parts.items():
        mantissa, exponent = np.frexp(np.where(abs(values) < 2**-7, 0, values))
        coarse[part] = np.ldexp((4 * mantissa).round() / 4, exponent)
    OcrWeights("classic", coarse).save(Path("coarse"))


def work():
    """Ends as in a power cut, amid the sweep."""
    socket.gethostname = lambda: "host"
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    write_tables(np.random.default_rng(0))
    write_stream()
    write_sign()
    Path("plugins").mkdir()
    with contextlib.chdir("plugins"):
        for kind in KINDS:
            run_here("plugins", "new", kind, f"my-{kind}")
    outputs = {"sweep": SWEEP}
    for group, commands in {"training": TRAINING, "questions": QUESTIONS}.items():
        outputs[group] = {command: run_here(*shlex.split(command), "--json").json for command in commands}
    Path("outputs.json").write_text(json.dumps(outputs, indent=1))
    shutil.rmtree("coarse")
    os.environ["POWER_CUT"] = "1"
    run_here(*shlex.split(SWEEP))


def make_neutral(project):
    """Takes this machine's paths out of every file, and out of the databases' free pages."""
    paths = {project: "/project", Path(__file__).parent: "/scripts", Path(sys.prefix): "/venv"}

    def neutral(text):
        for path, name in paths.items():
            text = text.replace(str(path), name)
        return text

    for database in project.rglob("*.db"):
        with contextlib.closing(sqlite3.connect(database)) as connection:
            script = "\n".join(connection.iterdump())
        database.unlink()
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.executescript(neutral(script))
    for file in filter(Path.is_file, project.rglob("*")):
        if file.suffix != ".db":
            with contextlib.suppress(UnicodeDecodeError):
                file.write_bytes(neutral(file.read_bytes().decode()).encode())


def archived(member):
    """Plots and reports are left out: nothing reads them, and they are most of the bytes."""
    if not {"__pycache__", "plots"} & set(member.name.split("/")) and not member.name.endswith(".html"):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)
    return None


def main():
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder).resolve()
        variables = {"WORTHIT_HOME": str(project / "workspace"), "LOGNAME": "user", "USER": "user"}
        variables["PYTHONPATH"] = str(Path(__file__).parents[2])
        done = subprocess.run([sys.executable, __file__, "work"], cwd=project, env=os.environ | variables)
        assert done.returncode == 9
        time.sleep(10)  # Prefect's server ends by itself once its command is gone.
        make_neutral(project)
        with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz"), "w:xz") as archive:
            archive.add(project, ".", filter=archived)


if __name__ == "__main__":
    work() if sys.argv[1:] == ["work"] else main()
