from dataclasses import make_dataclass

import numpy as np
import pytest

from worthit import registry
from worthit.scaffold.examples.distortion import MyPlugin
from worthit.testing import check_plugin, parametrize_with_checks

BUILT_IN = [plugin.name for plugin in registry.available("distortion") if plugin.package == "worthit"]


@parametrize_with_checks("distortion", *BUILT_IN, MyPlugin())
def test_conforms(plugin, check):
    check(plugin)


def in_place(image, rng):
    image //= 2
    return image


@pytest.mark.parametrize(
    ("check", "distort"),
    [
        ("keeps_the_shape_and_type", lambda image, rng: image * 0.5),
        ("keeps_the_shape_and_type", lambda image, rng: image[1:]),
        ("leaves_its_input_alone", in_place),
        (
            "draws_only_from_the_given_generator",
            lambda image, rng: np.random.default_rng().permutation(image),
        ),
        ("changes_the_picture", lambda image, rng: image),
        ("keeps_characters_in_their_columns", lambda image, rng: np.roll(image, 7, axis=1)),
        ("keeps_characters_in_their_columns", lambda image, rng: image * 0),
    ],
)
def test_a_wrong_distortion_is_caught(check, distort):
    members = {"name": "wrong", "distort": staticmethod(distort)}
    wrong = make_dataclass("Wrong", [], namespace=members, frozen=True)
    assert {each.check: each.status for each in check_plugin("distortion", wrong)}[check] == "failed"
