from html.parser import HTMLParser

import numpy as np
import pytest

from worthit import Finding
from worthit.reporting import Curve, Report, Table, curves_figure, number, printable, to_png

ODD = '<script>alert("x")</script> & $\\frac{$'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_report_is_self_contained_and_keeps_text_as_text():
    report = Report(ODD, ODD)
    report.add_table(ODD, Table([ODD], [[ODD]]), ODD)
    report.add_findings([Finding("code", ODD, ODD)])
    report.add_facts("Facts", {ODD: "https://ann:s3cret@host"})
    report.add_figure("plot", curves_figure(ODD, ODD, ODD, [Curve(ODD, [1, 2], [2, 1])]), ODD)
    report.add_gallery("Pictures", [(report.plots["plot"], ODD), (None, ODD)])
    page = Parsed(report.html())
    assert "script" not in page.tags
    assert page.text.count(ODD) == 13
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 2
    assert "s3cret" not in page.text


def test_sixty_curves_have_a_short_legend_and_a_blow_up_does_not_flatten_them():
    x = np.arange(20)
    curves = [Curve(f"_trial {index}", x, 1 + np.exp(-x / (1 + index))) for index in range(59)]
    figure = curves_figure("Loss", "x", "y", [*curves, Curve("diverged", x[:4], [2, 1e30, np.inf, np.nan])])
    (axes,) = figure.axes
    labels = [text.get_text().strip() for text in axes.get_legend().get_texts()]
    assert labels == [*(f"_trial {index}" for index in range(10)), "50 more"]
    assert axes.get_ylim()[1] < 3


@pytest.mark.parametrize("values", [[], [np.nan], [0.0], [0.0, 0.0], [-1.0, -2.0], [5.0, 0.0]])
def test_degenerate_curves_are_drawn(values):
    assert to_png(curves_figure("Loss", "x", "y", [Curve("a", range(len(values)), values)])).startswith(
        b"\x89PNG"
    )


def test_numbers_and_text_for_people():
    values = [2360485710.7, 0.44353012, 20640, 1.5e-9, 1e30, float("nan"), None, "007"]
    assert list(map(number, values)) == [
        "2,360,485,711",
        "0.44353",
        "20,640",
        "1.5e-09",
        "1e+30",
        "–",
        "–",
        "007",
    ]
    assert printable("a\x1b[2Jb\r") == r"a\x1b[2Jb\r"


def test_the_points_of_a_column_line_up():
    rows = [[1, 0.852, 20743.0, 0.5], [2, 0.8536, 20736.1, 1e-9], [3, None, 4e17, float("nan")]]
    assert Table("abcd", rows).texts() == [
        ("1", "0.8520", "20,743.0", "0.5"),
        ("2", "0.8536", "20,736.1", "1e-09"),
        ("3", "–", "4e+17", "–"),
    ]


def test_a_long_table_says_how_many_rows_it_folds_away_and_shows_the_best():
    report = Report("Ranking")
    report.add_table("Trials", Table(["trial"], [[number] for number in range(60)], best=40))
    assert "All 60 rows" in Parsed(report.html()).text
    assert report.html().count('<tr class="later">') == 44


def test_grey_curves_do_not_set_the_scale():
    curves = [Curve(str(rank), [0, 1], [1, 0.5 if rank < 10 else 1e-6]) for rank in range(60)]
    assert curves_figure("Loss", "x", "y", curves).axes[0].get_ylim()[0] > 0.4
