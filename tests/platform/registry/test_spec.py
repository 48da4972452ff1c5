import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError
from worthit.registry import format_spec, parse_spec

seeded = settings(derandomize=True, deadline=None, max_examples=200)
names = st.from_regex(r"[a-z][a-z0-9_]{0,6}", fullmatch=True)


@pytest.mark.parametrize(
    ("spec", "points"),
    [
        ("x", [{}]),
        (" x : lr = 0.1 , 1e-3 ", [{"lr": "0.1"}, {"lr": "1e-3"}]),
        ("x:a=1,2:b-c=3,4", [{"a": a, "b_c": b} for a in "12" for b in "34"]),
        ("x:address=tcp://127.0.0.1:8786:n=2", [{"address": "tcp://127.0.0.1:8786", "n": "2"}]),
        ("x:address=[::1]:8786", [{"address": "[::1]:8786"}]),
        ("x:sizes=(10,10),(5,)", [{"sizes": "(10,10)"}, {"sizes": "(5,)"}]),
        ('x:file="a,b:c=""d"""', [{"file": 'a,b:c="d"'}]),
    ],
)
def test_reads(spec, points):
    assert parse_spec(spec) == ("x", points)


@pytest.mark.parametrize(
    "spec", ["", ":a=1", "a=1", "x:", "x:a", "x:a=", "x:a=1,", "x:a=1:a=2", 'x:a="b', "x:a=(1"]
)
def test_refuses(spec):
    with pytest.raises(InputError, match="Cannot read"):
        parse_spec(spec)


def test_an_enormous_sweep_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="limit is 1,000"):
        parse_spec("x" + "".join(f":a{index}=1,2,3" for index in range(60)))


@seeded
@given(names, st.dictionaries(names, st.text('ab:=,"()[] 1é\n') | st.text(), max_size=3))
def test_any_text_survives_writing_and_reading(name, options):
    assert parse_spec(format_spec(name, options)) == (name, [options])


@seeded
@given(st.dictionaries(names, st.lists(st.integers(), min_size=1, max_size=4, unique=True), max_size=4))
def test_a_sweep_is_the_product_of_its_values(sweeps):
    _, points = parse_spec("x" + "".join(f":{key}={','.join(map(str, row))}" for key, row in sweeps.items()))
    assert len({tuple(point.items()) for point in points}) == math.prod(map(len, sweeps.values()))


@seeded
@given(st.text('ab:=,"()[] '))
def test_any_text_is_read_or_refused_as_bad_input(spec):
    try:
        name, points = parse_spec(spec)
    except InputError:
        return
    assert name
    assert points
