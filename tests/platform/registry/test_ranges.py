import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError, registry
from worthit.external import expand_models
from worthit.registry import Range


def ranges_of(kind, spec):
    (plugin,) = registry.expand(kind, spec)
    return registry.ranges_in(registry.options_of(plugin))


def test_the_option_decides_between_whole_numbers_and_all():
    found = ranges_of("optimizer", "adam:lr=1..20:batch_size=4..2.56e2:beta1=.5..0.9")
    assert found == {"lr": Range(1, 20), "batch_size": Range(4, 256, True), "beta1": Range(0.5, 0.9)}
    assert [span.log for span in found.values()] == [True, True, False]


def test_a_range_survives_its_spec_and_a_trip_to_a_worker():
    one, other = registry.expand("optimizer", "adam:beta1=0.5..0.95,0.6..0.95")
    assert one != other
    assert one != registry.create("optimizer", "adam")
    assert registry.expand("optimizer", registry.spec_of(one)) == [one] == [pickle.loads(pickle.dumps(one))]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("adam:lr=1..0.1", "smaller number to a larger"),
        ("adam:lr=0..1", "above 0"),
        ("adam:batch_size=1.5..8", "whole number"),
        ("adam:lr=1..1e999", "smaller number to a larger"),
        ("adam:lr=0.1..", "must be a number"),
        ("adam:average=0..1", "true or false"),
    ],
)
def test_a_range_that_does_not_fit_is_refused(spec, cause):
    with pytest.raises(InputError, match=cause):
        registry.expand("optimizer", spec)


def test_where_one_value_is_needed_a_range_is_refused():
    with pytest.raises(InputError, match="is a range"):
        registry.create("optimizer", "adam:lr=0.1..1")


def test_an_outside_estimators_default_tells_the_type():
    (model,) = expand_models("sklearn.linear_model.Ridge:alpha=1..100:max_iter=10..1000")
    assert registry.ranges_in(model.options) == {"alpha": Range(1, 100), "max_iter": Range(10, 1000, True)}
    assert model.with_options({"alpha": 2.5, "max_iter": 20}).build().get_params()["alpha"] == 2.5
    with pytest.raises(InputError, match="alpha"):
        expand_models("sklearn.linear_model.Ridge:alpha=-1..1")


ends = st.lists(
    st.floats(-1e9, 1e9).map(lambda end: float(f"{end:.5g}")), min_size=2, max_size=2, unique=True
)


@settings(derandomize=True, deadline=None)
@given(ends, st.floats(0, 1), st.floats(0, 1))
def test_values_stay_inside_and_in_order(ends, one, other):
    span = Range(*sorted(ends))
    assert span.low <= span.at(min(one, other)) <= span.at(max(one, other)) <= span.high
    assert Range.parse(str(span)) == span
