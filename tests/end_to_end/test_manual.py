"""Each page of the manual works as written. `remake_manual.py` renews the outputs that they show."""

import re

import pytest

from support import manual
from support.manual import DOCS, PAGES, ROOT
from worthit_flows.cli.reference import reference

RANKING = """\
#  trial  RMSE  seconds
───────────────────────
1  sgd    21.5    0.054

Best: sgd, with 1,200 rows.
Report: .worthit/reports/a3a2eec924a44032964bbc86029791cb.html
"""


@pytest.mark.parametrize("page", manual.WORKED_PAGES, ids=manual.name_of)
def test_a_page_works_as_written(page, reader):
    for step, printed in manual.follow(page):
        if step["title"] == manual.CHECKED:
            manual.assert_shown(step["text"], printed)


@pytest.mark.parametrize(("old", "new"), [("0.054", "1.200"), ("a3a2", "0000"), ("21.5", "21.6")])
def test_times_ids_and_rounding_may_differ_from_what_is_shown(old, new):
    manual.assert_shown(RANKING, RANKING.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"), [("21.5", "25.0"), ("1,200", "1,300"), ("Best", "Worst"), ("html", "html more")]
)
def test_other_numbers_and_words_may_not(old, new):
    with pytest.raises(AssertionError):
        manual.assert_shown(RANKING, RANKING.replace(old, new))


def test_the_readme_shows_the_tutorials_advice():
    assert manual.advice_in(ROOT / "README.md")["text"] == manual.advice_in(DOCS / "tutorial.md")["text"]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.stem
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors, path


def test_the_site_lists_every_page():
    listed = re.findall(r'"([^"]+\.md)"', (ROOT / "zensical.toml").read_text(encoding="utf-8"))
    assert sorted(DOCS / name for name in listed) == PAGES


def test_the_command_reference_is_current():
    assert (DOCS / "commands.md").read_text(encoding="utf-8") == reference()
