import itertools
import threading
from dataclasses import make_dataclass, replace

import pytest

from support.pictures import ppocr_models
from worthit import registry
from worthit.ocr import Word
from worthit.scaffold.examples.stage import MyPlugin
from worthit.testing import check_plugin, parametrize_with_checks

BUILT_IN = [plugin.name for plugin in registry.available("stage") if plugin.package == "worthit"]


@parametrize_with_checks("stage", *BUILT_IN, MyPlugin())
def test_conforms(plugin, check):
    check(replace(plugin, models=str(ppocr_models())) if plugin.name.startswith("ppocr") else plugin)


def stage(call, **members):
    members = {"name": "wrong", "__call__": lambda _, value: call(value), **members}
    return make_dataclass("Wrong", [], namespace=members, frozen=True)


def examples(_):
    return [([2, 1], [1, 2])]


def paint(page):
    page.image[0, 0] = 7
    return page


counter = itertools.count()


@pytest.mark.parametrize(
    ("check", "wrong"),
    [
        ("leaves_its_input_alone", stage(list.sort, examples=examples)),
        ("leaves_its_input_alone", stage(paint, role="detect")),
        ("gives_the_same_output_twice", stage(lambda value: next(counter), examples=examples)),
        ("has_a_usable_oracle_and_bypass", stage(sorted, examples=examples, oracle=lambda *_: "12")),
        ("returns_a_sound_page", stage(lambda page: page.words, role="correct")),
        ("returns_a_sound_page", stage(lambda page: page, role="read")),
        ("returns_a_sound_page", stage(lambda page: page.with_words([Word((4, 1, 2, 2))]), role="detect")),
        ("returns_a_sound_page", stage(lambda page: page.with_words([page.words[0]]), role="recognise")),
        (
            "is_as_thread_safe_as_it_says",
            stage(lambda _: threading.get_ident(), examples=examples, thread_safe=True),
        ),
    ],
)
def test_a_wrong_stage_is_caught(check, wrong):
    assert check in [outcome.check for outcome in check_plugin("stage", wrong) if outcome.status == "failed"]
