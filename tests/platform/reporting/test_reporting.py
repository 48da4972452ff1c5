import io
import json
from datetime import UTC, datetime
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from worthit import Finding
from worthit.reporting import (
    COLOURS,
    Axis,
    Bar,
    BarChart,
    Chart,
    Curve,
    Origin,
    Report,
    Table,
    curves_figure,
    number,
    printable,
    thinned,
    to_png,
)
from worthit.reporting.colours import stroke_of
from worthit.reporting.scales import Scale

ODD = '<script>alert("x")</script> & $\\frac{$'
LONG = "A long label " * 20


def pixels_of(figure):
    return np.asarray(Image.open(io.BytesIO(to_png(figure))))


def places_of(colour, figure):
    return np.array(np.nonzero((pixels_of(figure) == list(bytes.fromhex(colour[1:]))).all(axis=2)))


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.curves, self.text = [], [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.curves += [json.loads(value) for name, value in attributes if name == "data-curves"]
        self.sources += [value for name, value in attributes if name in ("src", "srcset", "href")]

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
    assert page.tags.count("script") == 1
    assert page.text.count(ODD) == 14
    assert page.curves[0]["curves"][0]["label"] == ODD
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"]
    assert "s3cret" not in page.text


def test_sixty_curves_have_a_short_legend_and_a_blow_up_does_not_flatten_them():
    x = np.arange(20)
    curves = [Curve(f"_trial {index}", x, 1 + np.exp(-x / (1 + index))) for index in range(59)]
    figure = curves_figure("Loss", "x", "y", [*curves, Curve("diverged", x[:4], [2, 1e30, np.inf, np.nan])])
    eleven = curves_figure("Loss", "x", "y", curves[:11])
    assert len(pixels_of(figure)) == len(pixels_of(eleven))
    assert figure.y.high < 3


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


def test_a_column_of_fewer_digits_is_filled_with_real_ones():
    assert Table("a", [[0.1739583], [0.0333333]], digits=5).texts() == [("0.173958",), ("0.033333",)]


def test_a_long_table_says_how_many_rows_it_folds_away_and_shows_the_best():
    report = Report("Ranking")
    report.add_table("Trials", Table(["trial"], [[number] for number in range(60)], best=40))
    assert "All 60 rows" in Parsed(report.html()).text
    assert report.html().count('<tr class="later">') == 44


def test_every_named_curve_is_in_view():
    curves = [Curve(str(level), [0, 1], [level + 1, level + 0.05]) for level in (0, 1, 4)]
    assert curves_figure("Loss", "x", "y", curves).y.high > 4.05


def test_grey_curves_do_not_set_the_scale():
    curves = [Curve(str(rank), [0, 1], [1, 0.5 if rank < 10 else 1e-6]) for rank in range(60)]
    assert curves_figure("Loss", "x", "y", curves).y.low > 0.4


def test_a_report_opens_with_the_question_the_answer_and_the_next_step_and_ends_with_the_command():
    origin = Origin("Why?", "rows.csv", datetime(2031, 3, 4, 5, 6, tzinfo=UTC), "worthit train", "/here", {})
    report = Report("Title", "Because.", origin=origin)
    report.add_table("Evidence", Table(["a"], [[1]]))
    report.add_findings([Finding("calm", "All is calm."), Finding("slow", "It is slow.", "Hurry.")])
    report.add_findings([Finding("chosen", "One was chosen.", "To choose another, say so.")])
    text = Parsed(report.html()).text
    wanted = [
        "Why?",
        "rows.csv",
        "4 March 2031 at 05:06 UTC",
        "Because.",
        "Hurry.",
        "Evidence",
        "All is calm.",
    ]
    places = [text.index(words) for words in [*wanted, "To choose another", "worthit train"]]
    assert places == sorted(places)
    assert "script" not in Parsed(report.html()).tags


@pytest.mark.parametrize(
    "wild", [Curve("wild", [0, 1, 2], [2, 1e-9, np.nan]), Curve("wild", [0, 1], [2, 1e-9], None, True)]
)
def test_a_diverged_curve_is_named_so_ends_at_the_top_and_sets_no_scale(wild):
    figure = curves_figure("Loss", "x", "y", [Curve("calm", [0, 1, 2], [2, 1.5, 1]), wild])
    assert figure.y == Axis("y", 1, 2)
    assert [curve["label"] for curve in figure.to_json()["curves"]] == ["calm", "wild (diverged)"]
    assert places_of(COLOURS[1], figure)[0].min() <= places_of(COLOURS[0], figure)[0].min()


def test_a_picture_has_points_and_bars_where_their_values_are():
    curves = [Curve("", [x], [y], style="dots") for x, y in ((1, 0), (10, 3), (1000, 4))]
    chart = Chart("", Axis("", log=True), Axis(""), curves)
    first, middle, last = (places_of(colour, chart).mean(axis=1) for colour in COLOURS[:3])
    assert (middle - first) / (last - first) == pytest.approx([3 / 4, 1 / 3], abs=0.01)
    bars = BarChart("", Axis(""), [Bar("", 4, ""), Bar("", 3, "", COLOURS[1], start=2)])
    whole, part = (places_of(colour, bars)[1] for colour in COLOURS[:2])
    assert (np.array([part.min(), part.max()]) - whole.min()) / np.ptp(whole) == pytest.approx(
        [0.5, 0.75], abs=0.01
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(low=st.floats(1e-9, 1e12), ratio=st.floats(1.001, 1e30), log=st.booleans())
def test_every_axis_has_a_few_distinct_ticks_within_it(low, ratio, log):
    scale = Scale(Axis("", low, low * ratio, log), 0, 1)
    ticks = scale.ticks(7)
    assert 2 <= len(set(ticks.values())) == len(ticks) <= 9
    assert (np.abs(scale.at(list(ticks)) - 0.5) < 0.5).all()


@pytest.mark.parametrize(
    "figure",
    [
        curves_figure(LONG, LONG, LONG, [Curve("W" * 80, [0, 1e9], [123456.7, 123456.1])] * 12),
        Chart(LONG, Axis(LONG, unit="dates"), Axis(LONG), [Curve(LONG, [1.7e9, 1.8e9], [0, 1])], square=True),
        BarChart(LONG, Axis(LONG, 0, 1.25e-7), [Bar(LONG, 1, "100%", interval=(-np.inf, np.nan))]),
    ],
)
def test_no_label_of_a_picture_is_clipped(figure):
    pixels = pixels_of(figure)
    assert all(edge.min() == 255 for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


def test_named_curves_differ_in_colour_or_dashes():
    assert len({(stroke.colour, stroke.dashes) for stroke in map(stroke_of, range(11))}) == 11


def test_a_report_of_fifty_long_curves_stays_small():
    x, rng, report = np.arange(20_000), np.random.default_rng(0), Report("Fifty")
    curves = [Curve(str(rank), x, 1 + rng.random(len(x)), x / 7) for rank in range(50)]
    report.add_figure("curves", curves_figure("Loss", "x", "y", curves))
    assert len(report.html()) < 200_000


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    length=st.integers(321, 20_000),
    half_life=st.floats(0.3, 3000),
    floor=st.floats(-9, 0),
    power=st.floats(0.2, 3),
    ripple=st.floats(0, 0.3),
)
def test_a_thinned_smooth_curve_stays_within_five_percent(length, half_life, floor, power, ripple):
    x = np.arange(length) * 100.0
    y = (0.5 ** (x / 100 / half_life) + 10**floor / (1 + x) ** power) * (1 + ripple * np.sin(40 * x / x[-1]))
    kept = thinned(x, y, 320)
    assert len(kept) <= 320
    assert np.interp(x, x[kept], y[kept]) == pytest.approx(y, rel=0.05, abs=0)


@pytest.mark.parametrize("seed", range(5))
def test_a_thinned_noisy_curve_keeps_the_extremes_of_every_part(seed):
    rng, x = np.random.default_rng(seed), np.arange(16_000)
    y = 5 / (1 + x / 50) + rng.standard_t(2, len(x))
    kept = thinned(x, y, 320)
    assert len(kept) <= 320
    for part in np.split(x, 40):
        assert {part[y[part].argmin()], part[y[part].argmax()]} <= set(kept)
    y[[5, -1]] = np.inf, np.nan
    assert np.isfinite(y[thinned(x, y, 320)]).all()
