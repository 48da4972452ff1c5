"""Reading and checking experiment files. No flow runs here."""

import asyncio
import inspect
import itertools
import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError, workspace
from worthit_flows import options
from worthit_flows.experiment_files import (
    Schedule,
    check_inputs,
    check_plugins,
    check_schedule,
    keys,
    read_experiment,
)
from worthit_flows.experiment_files.timing import seconds, spoken
from worthit_flows.options.declaring import argument

TRAIN = 'flow = "train"\ndata = "rows.csv"\ntarget = "y"\n'
COMPARE = TRAIN.replace("train", "compare")
SCHEDULE = f"{TRAIN}[schedule]\n"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=80)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    (folder / "rows.csv").write_text("x,y\n1,2\n")

    def read(content):
        (folder / "nightly.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_experiment(folder / "nightly.toml")

    return read


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(value)


def document(table):
    return "".join(f"{toml(key)} = {toml(value)}\n" for key, value in table.items())


def test_a_file_becomes_the_flows_keyword_arguments(read):
    lines = 'optimizer = "sgd"\ndrop = ["a", 3]\nclass-weight = "balanced"\nvalidation = 0\n'
    lines += 'read = {header = true, decimal = "comma"}\n[schedule]\ninterval = "1h30m"\n'
    experiment = read("\ufeff" + (COMPARE + lines).replace("\n", "\r\n"))
    assert (experiment.title, experiment.schedule) == ("compare/nightly", Schedule(interval=5400))
    assert experiment.options == {
        "data": "rows.csv",
        "target": "y",
        "optimizer": ("sgd",),
        "drop": ("a", "3"),
        "class_weight": "balanced",
        "validation": "0",
        "read": ("header=yes", "decimal=comma"),
        "name": "nightly",
    }
    assert [experiment.retrying.pause_before(retry) for retry in (1, 2, 3)] == [5, 20, None]
    check_plugins(experiment)
    check_inputs(experiment)


def test_a_flow_and_its_input_may_be_called_as_on_the_command_line(read):
    experiment = read('flow = "recommender fit"\nratings = "rows.csv"')
    assert (experiment.flow, experiment.options["data"]) == ("recommender-fit", "rows.csv")
    assert read(TRAIN.replace("train", "online")).options["stream"] == "rows.csv"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("flow = ", "is not valid TOML"),
        ("a = " + "[" * 5000, "is not valid TOML"),
        ("#" * 2**21, "larger than 1 MB"),
        ('data = "rows.csv"', "flow: is missing. Choose from: .*recommender-fit"),
        ('flow = "trian"', "flow: Unknown flow 'trian'. Did you mean 'train'"),
        ('flow = "run_experiment"', "flow: Unknown flow"),
        ('version = 2\nflow = "new"', "version: is 2, but this worthit reads up to version 1"),
        ('flow = "train"\ndata = "rows.csv"', "target: is missing"),
        ('flow = "predict"\ndata = "rows.csv"', "output: is missing"),
        (TRAIN + "epoch = 3", "key 'epoch'. Did you mean 'epochs'"),
        (TRAIN + "epochs = 2.5", "epochs: must be a whole number, but is 2.5"),
        (TRAIN + "epochs = true", "epochs: must be a whole number, but is true"),
        (TRAIN + "epochs = 0", "epochs: 0 is not in the range"),
        (TRAIN + 'task = "guess"', "task: 'guess' is not one of"),
        (TRAIN + 'name = "a/b"', "name: 'a/b' cannot name"),
        (TRAIN + "retries = -1", "retries: must be a whole number from 0"),
        (TRAIN + 'optimizer = ["sgd", "adam"]', "optimizer: must be one value"),
        (TRAIN + 'optimizer = "sgd:lr=0.1,1"', "optimizer: .* is a sweep of 2"),
        (COMPARE + 'optimizer = "sgd,adam"', "Name each optimizer by itself"),
        (COMPARE + 'optimizer = ["sgd", "adan"]', "optimizer: Unknown optimizer 'adan'"),
        (TRAIN + 'model = "linear:l2=-1"', "model: .*l2"),
        (TRAIN + 'read = "colour=red"', "read: Unknown read option"),
        (TRAIN + 'plugin = "absent.py"', "plugin: The plugin file absent.py does not exist"),
        (TRAIN + "validation = 1.5", "validation: must be a fraction"),
        (TRAIN + 'validation = "held.csv"', "validation: The file held.csv does not exist"),
        (TRAIN.replace("rows.csv", "https://ann:secret@host/a.csv"), r"data: The file https://\*\*\*@host"),
        (TRAIN + 'schedule = "daily"', "schedule: must be a table"),
        (SCHEDULE, "schedule: needs cron"),
        (SCHEDULE + 'cron = "* * * * *"\ninterval = 5', "schedule: takes cron or interval, not both"),
        (SCHEDULE + "interval = 5\nepochs = 3", "schedule: Unknown key 'epochs'.* go above"),
        (SCHEDULE + 'cron = "61 * * * *"', "schedule.cron: must be .*minute"),
        (SCHEDULE + 'cron = "0 3 * * 5L"', "schedule.cron: "),
        (SCHEDULE + 'cron = "0 0 30 2 *"', "schedule.cron: "),
        (SCHEDULE + "interval = 0", "schedule.interval: must be from 1 second"),
        (SCHEDULE + 'interval = 5\ntimezone = "Europe/Pariss"', "schedule.timezone: .*'Europe/Paris'"),
    ],
    ids=lambda text: text[-30:],
)
def test_an_error_names_the_file_and_the_key(read, content, message):
    def check():
        check_plugins(experiment := read(content))
        check_inputs(experiment)
        check_schedule(experiment)

    with pytest.raises(InputError, match=rf"nightly\.toml: .*{message}"):
        check()


@pytest.mark.parametrize("flow", keys.flow_names())
def test_every_option_of_a_command_is_one_that_its_flow_takes(flow):
    signature = inspect.signature(keys.flow_of(flow).function)
    parameters = keys.parameters_of(flow)
    signature.bind(**parameters)
    signature.bind(**{key: one for key, one in parameters.items() if one.required})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seeds": 0}, "seeds must be a whole number from 1 to 100"),
        ({"epochs": 2.5}, "epochs must be a whole number of at least 1"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
    ],
)
def test_a_call_from_python_is_refused_what_its_command_would_be(given, message):
    with pytest.raises(InputError, match=message):
        options.CompareOptions("rows.csv", "y", **given)


def test_the_stores_stay_put_while_paths_follow_the_file(read, bare_workspace, tmp_path, monkeypatch):
    monkeypatch.delenv("WORTHIT_HOME")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mine.db")
    with read(TRAIN).in_its_folder():
        assert Path("rows.csv").exists()
        assert workspace.current().root == tmp_path / ".worthit"
        assert os.environ["MLFLOW_TRACKING_URI"] == f"sqlite:///{tmp_path}/mine.db"
    assert (Path.cwd(), os.environ.get("WORTHIT_HOME")) == (tmp_path, None)


def test_a_file_is_read_without_the_slow_imports(examples):
    script = (
        "import sys, worthit_flows.experiment_files as e; e.read_experiment(sys.argv[1]); print(*sys.modules)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, examples / "experiments/train.toml"], text=True
    )
    assert not {"mlflow", "prefect", "polars", "numba"} & set(loaded.split())


words = st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=8)
scalars = st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.dates() | st.just(10**400)
crons = st.lists(st.text("0123456789*/-,L#", min_size=1, max_size=4) | st.just("*"), min_size=4, max_size=7)
anything = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=4)


def repeats(parameter):
    return parameter.multiple or parameter.nargs != 1


def valid_values(parameter):
    kind = parameter.type
    if isinstance(kind, click.Choice):
        one = st.sampled_from(list(kind.choices))
    elif isinstance(kind, click.types.BoolParamType):
        one = st.booleans()
    elif isinstance(kind, click.types.IntParamType | click.types.FloatParamType):
        one = st.integers(max(getattr(kind, "min", None) or 0, 1), 100)
    else:
        one = words.filter(lambda word: not word.startswith("-"))
    return st.lists(one, min_size=1, max_size=3) if repeats(parameter) else one


@seeded
@given(st.data())
def test_a_file_means_what_the_same_command_line_means(read, data):
    flow = data.draw(st.sampled_from([name for name in keys.flow_names() if name != "predict"]))
    table, arguments = {}, []
    for key, parameter in keys.parameters_of(flow).items():
        if key == "name":
            table[key] = "some"
        elif parameter.required or data.draw(st.booleans()):
            table[key] = data.draw(valid_values(parameter))
        else:
            continue
        for value in table[key] if repeats(parameter) else [table[key]]:
            if isinstance(parameter, click.Argument):
                arguments.append(value)
            elif value is not False:
                arguments += [parameter.opts[-1]] + ([] if value is True else [str(value)])
            else:
                arguments += parameter.secondary_opts
    parsed = (
        click.Command(flow, params=list(keys.parameters_of(flow).values()))
        .make_context(flow, arguments)
        .params
    )
    expected = {key: parsed[keys.parameters_of(flow)[key].name] for key in table}
    assert read(document({"flow": flow, **table})).options == expected


@seeded
@given(st.data())
def test_any_value_of_any_key_is_taken_or_refused_by_that_keys_name(read, data):
    flow = data.draw(st.sampled_from(keys.flow_names()))
    parameters = keys.parameters_of(flow)
    key = data.draw(
        st.sampled_from([*parameters, "version", "flow", "name", "plugin", "retries", "retry_delay"])
    )
    table = {"flow": flow, **{name: "x" for name, one in parameters.items() if one.required}}
    assert refusal(read, table) is None
    message = refusal(read, table | {key: data.draw(anything)})
    assert message is None or f"nightly.toml: {key}: " in message


@seeded
@given(st.sampled_from(["cron", "interval", "timezone", "timeout"]), anything | crons.map(" ".join))
def test_any_schedule_is_taken_or_refused_by_its_key(read, key, value):
    schedule = {key: value} if key == "cron" else {"interval": 60, key: value}
    message = refusal(read, {"flow": "ocr-train", "schedule": schedule})
    assert message is None or f"schedule.{key}: " in message


@seeded
@given(st.binary(max_size=40))
def test_any_bytes_are_refused_as_bad_input(read, content):
    with pytest.raises(InputError, match=r"nightly\.toml: "):
        read(content)


@seeded
@given(st.integers(1, 366 * 86_400))
def test_a_length_of_time_is_read_as_it_is_written(length):
    assert seconds(spoken(length)) == length


def refusal(read, table):
    try:
        read(document(table))
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize("zone", ["America/Santiago", "Africa/Cairo", "Europe/Paris"])
@pytest.mark.parametrize("days", [1, 2, 7])
def test_an_interval_of_whole_days_stays_at_midnight(zone, days):
    from prefect.server.schemas.schedules import IntervalSchedule

    schedule = IntervalSchedule(
        **Schedule(interval=days * 86_400, timezone=zone).for_prefect().model_dump(mode="json")
    )
    times = asyncio.run(schedule.get_dates(n=400 // days, start=datetime(2030, 1, 1, tzinfo=UTC)))
    local = [datetime.fromtimestamp(time.timestamp(), ZoneInfo(zone)) for time in times]
    assert len([time for time in local if time.hour]) <= 1
    assert {(later.date() - time.date()).days for time, later in itertools.pairwise(local)} == {days}
    assert (local[0].date() - date(2024, 1, 1)).days % days == 0


def test_a_new_flow_needs_only_its_options(read, monkeypatch):
    class TrainOptions(options.FlowOptions):
        optimizer: Any = argument(nargs=-1, metavar="SPEC...")

    monkeypatch.setattr(options, "TrainOptions", TrainOptions)
    experiment = read('flow = "train"\noptimizer = ["sgd:lr=0.1,1", "adam"]')
    assert experiment.options == {"optimizer": ("sgd:lr=0.1,1", "adam")}
    check_inputs(experiment)
    with pytest.raises(InputError, match="Unknown optimizer"):
        check_plugins(read('flow = "train"\noptimizer = "adan"'))
