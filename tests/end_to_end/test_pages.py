"""A browser follows each printed link: behind `worthit serve --host` with a password, and on a team's servers."""

import contextlib
import shutil
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from support.commands import run_here
from support.experiments import write_experiment
from support.processes import serving
from support.serving import serve
from worthit import registry
from worthit.reporting import COLOURS, Axis, Chart, Curve, Report, curves_figure

pytestmark = [
    pytest.mark.xdist_group("pages"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH"),
]

AUTH = {"username": "ann", "password": "open-sesame"}
# Any address but 127.0.0.1 counts as one that others could reach.
HOST = "127.0.0.2"
PATIENCE = 180_000
# No other host can be reached. Playwright's own way to see to that would turn the browser's cache off.
CHROMIUM = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*", "--no-proxy-server", "--disable-gpu"]
ODD = "</script><img src=x onerror=alert(1)> '&"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE)
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM)


@contextlib.contextmanager
def new_page(browser):
    with contextlib.closing(
        browser.new_context(
            http_credentials=AUTH, viewport={"width": 1366, "height": 800}, reduced_motion="reduce"
        )
    ) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@contextlib.contextmanager
def behind_a_password(patch):
    try:
        socket.create_server((HOST, 0)).close()
    except OSError:
        pytest.skip(f"{HOST} is no address of this machine")
    patch.setenv("WORTHIT_AUTH", ":".join(AUTH.values()))
    file = write_experiment("yearly", "yearly", '[schedule]\ncron = "0 0 1 7 *"')
    with serve(file, "--host", HOST, auth=tuple(AUTH.values()), ui=True):
        yield


@contextlib.contextmanager
def on_team_servers(patch):
    scripts = Path(sys.executable).parent
    mlflow = [scripts / "mlflow", "server", "--workers", 1, "--backend-store-uri", "sqlite:///team.db"]
    prefect = [scripts / "prefect", "server", "start", "--no-services"]
    settings = {
        "PREFECT_HOME": str(Path("prefect").absolute()),
        "PREFECT_UI_STATIC_DIRECTORY": str(Path("prefect-ui").absolute()),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_UI_API_URL": "/api",
    }
    with (
        serving(*mlflow, health="/health", env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}) as tracking,
        serving(*prefect, health="/api/health", env=settings) as orchestration,
    ):
        patch.setenv("MLFLOW_TRACKING_URI", tracking)
        patch.setenv("PREFECT_API_URL", f"{orchestration}/api")
        yield


@pytest.fixture(scope="module", params=[behind_a_password, on_team_servers])
def site(request, tmp_path_factory, examples, browser):
    """A comparison and its links; then a later one, which is held, and whose links are asked for too."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setenv("WORTHIT_HOME", str(folder / "workspace"))
        compare = ["compare", examples / "houses.csv", "--target", "price", "--name", "prices", "--json"]
        compare += ["--folds", 1, "--epochs", 20, "--optimizer"]
        with request.param(patch), new_page(browser) as page:

            def run(*arguments):
                return run_here(*arguments).json

            first, links = run(*compare, "batch:lr=0.03,0.1,0.3"), run("ui", "--json")
            held = run(*compare, "batch:lr=0.02,0.2", "--drop", "area_m2")
            assert run("ui", "--json")["table"] != links["table"]
            is_own = request.param is behind_a_password
            front_page = run("ui", "--json")["front_page"]
            yield SimpleNamespace(
                page=page, first=first, held=held, links=links, front_page=front_page, is_own=is_own
            )
    registry.reset()


def test_the_printed_link_overlays_the_trials_in_colours_of_their_own(site):
    page, names = site.page, [run["name"] for run in site.first["runs"]]
    page.goto(site.links["link"])
    lines = page.locator(".js-plotly-plot").first.locator(".scatterlayer .trace path.js-line")
    # MLflow draws each run twice: as it was logged, and smoothed.
    expect(lines).to_have_count(2 * len(names))
    ours = {f"rgb{tuple(bytes.fromhex(colour[1:]))}" for colour in COLOURS}
    assert len(ours & set(lines.evaluate_all("lines => lines.map(line => line.style.stroke)"))) == len(names)
    for name in names:
        expect(page.get_by_text(f"{name} (validation/loss)").first).to_be_visible()


def test_the_printed_table_keeps_its_trials_after_a_later_comparison(site):
    site.page.goto(site.links["table"])
    names = site.page.locator('.ag-cell[col-id="attributes.`Run Name`"]')
    expect(names.locator("a")).to_have_text([run["name"] for run in site.first["runs"]])
    expect(names.first).to_have_css("width", "290px")


def test_an_experiment_opens_on_its_runs_from_mlflows_own_list(site):
    if not site.is_own:
        pytest.skip("a team's server serves its own first page")
    site.page.goto(f"{site.links['url']}/#/experiments")
    site.page.get_by_role("link", name="prices").click()
    expect(site.page.locator(".ag-cell a").first).to_contain_text("compare, ")


def test_behind_a_host_only_the_servers_own_pages_with_the_password_get_in(site):
    if not site.is_own:
        pytest.skip("a team's server has its own guards")
    url, auth = site.links["url"], tuple(AUTH.values())

    def search(origin):
        path, body = "/ajax-api/2.0/mlflow/experiments/search", {"max_results": 1}
        return httpx.post(
            url + path, json=body, headers={"origin": origin}, auth=auth, timeout=60
        ).status_code

    assert (search(url), search("http://localhost:1")) == (200, 403)
    assert httpx.get(site.front_page).status_code == 401


def test_the_front_page_leads_to_the_report_the_run_and_the_registry(site):
    page = site.page
    page.goto(site.front_page)
    card = page.locator(".card", has=page.get_by_role("heading", name="prices"))
    for words in (site.held["summary"], "The champion is version 1.", "Held.", "Version 1 became champion."):
        expect(card).to_contain_text(words)
    if site.is_own:
        expect(page.locator(".card", has_text="yearly")).to_contain_text("The next run is on 1 July")
    card.get_by_role("link", name="Report").click()
    expect(page.locator(".answer")).to_contain_text(site.held["summary"])
    expect(page.locator(".curves canvas").first).to_be_visible()

    page.go_back()
    card.get_by_role("link", name="Run in MLflow").click()
    expect(page.get_by_role("link", name="Curves of the best trials")).to_be_attached()
    # The description's links open in a new tab, which would load all of MLflow again.
    page.get_by_role("link", name="Registered model", exact=True).evaluate(
        "link => { link.target = ''; link.click() }"
    )
    expect(page.get_by_role("row").filter(has_text="Version 1")).to_contain_text("champion")


def test_the_front_page_leads_to_the_logs_and_the_result_in_prefect(site):
    page = site.page
    page.goto(site.front_page)
    page.get_by_role("link", name="Logs in Prefect", exact=True).click()
    if site.is_own:
        page.locator("input[type=password]").fill(":".join(AUTH.values()))
        page.keyboard.press("Enter")
    expect(page.get_by_text(f"Its run in MLflow is {site.held['run_id']}")).to_be_visible()
    page.get_by_text("Artifacts", exact=True).last.click()
    page.get_by_text("compare-prices").first.click()
    expect(page.get_by_role("cell", name="batch:lr=0.02").first).to_be_visible()


@pytest.mark.parametrize("width", [1366, 400])
def test_a_reports_curves_answer_to_the_reader(browser, tmp_path, width):
    steps, report, errors = list(range(11)), Report("Curves"), []
    levels = {ODD: 1, **{f"trial {level}": level for level in range(2, 51)}}
    curves = [
        Curve(name, steps, [level] * 11, [step / 4 for step in steps]) for name, level in levels.items()
    ]
    report.add_figure("curves", curves_figure("Loss", "step", "loss", curves, falling=False))
    (file := tmp_path / "report.html").write_text(report.html(), encoding="utf-8")
    with new_page(browser) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri())

        def at(across, down):
            box = page.locator(".u-over").bounding_box()
            return box["x"] + across * box["width"], box["y"] + down * box["height"]

        def tip(across, down):
            page.mouse.move(*at(across, down))
            return page.locator(".tip").inner_text().split("\n")

        assert tip(0.5, 0.99) == [ODD, "loss: 1", "step: 5"]
        assert tip(0.5, 0.5)[0] in ("trial 25", "trial 26")
        page.get_by_label("x axis").select_option(label="seconds of training")
        assert tip(0.8, 0.99)[2] == "seconds of training: 2"
        page.get_by_label("log y").check()
        assert tip(0.5, 0.5)[0] == "trial 7"
        page.get_by_role("button", name=ODD).click()
        assert tip(0.5, 0.99)[0] == "trial 2"
        page.mouse.move(*at(0.55, 0.5))
        page.mouse.down()
        page.mouse.move(*at(0.95, 0.5), steps=3)
        before = page.locator("canvas").element_handle()
        page.mouse.up()
        before.wait_for_element_state("hidden")
        assert tip(0.1, 0.99)[2] == "seconds of training: 1.5"
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("img").count() == 0
    assert errors == []


def test_dots_bands_crosses_and_a_path_that_turns_back_answer_to_the_reader(browser, tmp_path):
    curves = [
        Curve("dots", [9, 1], [1, 1], style="dots"),
        Curve("banded", [4, 5, 6], [3, 3, 3], style="marked", band=[[2, 2, 2], [4, 4, 4]]),
        Curve("turning", [5, 9, 1], [5, 7, 7]),
        Curve("failed", [5], [0], style="crosses"),
    ]
    report, errors = Report("Styles"), []
    guides = [Curve("target", [0, 10], [1, 1])]
    report.add_figure("styles", Chart("Styles", Axis("x", 0, 10), Axis("y", 0, 10), curves, guides))
    (file := tmp_path / "report.html").write_text(report.html(), encoding="utf-8")
    with new_page(browser) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(file.as_uri())
        box = page.locator(".u-over").bounding_box()
        for across, up, tip in [
            (0.9, 0.1, "dots|y: 1|x: 9"),
            (0.5, 0.3, "banded|y: 3 (2 to 4)|x: 5"),
            (0.2, 0.7, "turning|y: 7|x: 1"),
            (0.5, 0.98, "failed|x: 5"),
        ]:
            page.mouse.move(box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"])
            assert page.locator(".tip").inner_text().split("\n") == tip.split("|")
    assert errors == []
