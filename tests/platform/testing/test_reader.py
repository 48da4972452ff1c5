import itertools
from dataclasses import dataclass, replace

import pytest

from worthit import registry
from worthit.data import Heading, open_table
from worthit.scaffold.examples.reader import MyPlugin, PairsLayout
from worthit.testing import check_plugin, parametrize_with_checks

BUILT_IN = [plugin.name for plugin in registry.available("reader") if plugin.package == "worthit"]
_counter = itertools.count()


@parametrize_with_checks("reader", *BUILT_IN, MyPlugin)
def test_built_ins_and_the_scaffold_conform(plugin, check):
    check(plugin)


def test_a_registered_reader_is_chosen_for_its_files(tmp_path):
    registry.register("reader", MyPlugin)
    try:
        assert open_table(MyPlugin().example(tmp_path)).read()["cached"].to_list() == [None, "no", "yes"]
    finally:
        registry.reset()


@dataclass(frozen=True)
class FaultyLayout(PairsLayout):
    fault: str = ""

    def parse(self, data, first_line, numbers=()):
        block = super().parse(data, 1 if self.fault == "lines restart" else first_line)
        if self.fault == "throws" and block.malformed:
            raise KeyError("ms")
        if self.fault == "changes":
            return replace(block, frame=block.frame.with_columns(ms=next(_counter)))
        return replace(block, frame=block.frame.drop("ms")) if self.fault == "loses a column" else block


@pytest.mark.parametrize(
    ("fault", "caught_by"),
    [
        ("percent", "claims_are_between_0_and_1"),
        ("greedy", "reads_what_it_claims"),
        ("loses a column", "blocks_match_the_heading"),
        ("changes", "another_process_reads_the_same"),
        ("lines restart", "rows_do_not_depend_on_the_cut"),
        ("throws", "damage_is_bad_input"),
    ],
)
def test_a_wrong_reader_is_caught(fault, caught_by):
    @dataclass(frozen=True)
    class Wrong(MyPlugin):
        def claims(self, name, head):
            return {"percent": 50, "greedy": 1}.get(fault, super().claims(name, head))

        def layout(self, head, options, expect):
            return FaultyLayout(Heading(("path", "ms", "cached")), fault=fault)

    assert caught_by in [each.check for each in check_plugin("reader", Wrong) if each.status == "failed"]
