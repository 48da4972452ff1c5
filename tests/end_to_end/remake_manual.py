"""Writes real outputs and pictures into the manual: `pytest tests/end_to_end/remake_manual.py [-k PAGE]`.

Run it on an idle machine, since the clock decides what a budget buys, and read the prose beside what has changed.
"""

import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from support import manual
from support.commands import WORTHIT
from support.processes import running

_SHORTEN_PATHS = """folder => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replaceAll(folder, "");
}"""


@pytest.mark.parametrize("page", manual.WORKED_PAGES, ids=manual.name_of)
def test_remake(page, reader):
    outputs = []
    for step, printed in manual.follow(page):
        if step["picture"]:
            file = page.parent / step["picture"]
            image = picture(file.stem.removeprefix(f"{page.stem}-")).convert("RGB")
            image.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(file, optimize=True)
        else:
            outputs.append((step, manual.excerpt(printed, step["text"])))
    rewrite(page, outputs)
    if page.stem == "tutorial":
        readme = manual.ROOT / "README.md"
        rewrite(readme, [(manual.advice_in(readme), manual.advice_in(page)["text"])])


def rewrite(page, outputs):
    text = page.read_text(encoding="utf-8")
    for step, output in reversed(outputs):
        text = text[: step.start("text")] + output + text[step.end("text") :]
    page.write_text(text, encoding="utf-8", newline="\n")


def picture(name):
    """A screenshot of the latest report or of the front page, or else the latest picture of that name."""
    if name == "report":
        return screenshot(latest("reports/*.html").as_uri(), height=1000)
    if name == "front-page":
        with running(WORTHIT, "ui", "--port", 0, "--json", stdout=subprocess.PIPE) as ui:
            links = json.loads("".join(iter(ui.stdout.readline, "}\n")) + "}")
            return screenshot(links["front_page"], height=600)
    image = Image.open(latest(f"{name}.png"))
    image.thumbnail((640, 640), Image.Resampling.LANCZOS)
    return image


def latest(pattern):
    return max(Path.cwd().rglob(pattern), key=lambda file: file.stat().st_mtime)


def screenshot(url, height):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 900, "height": height})
        tab.goto(url, wait_until="networkidle", timeout=0)
        tab.evaluate(_SHORTEN_PATHS, f"{Path.cwd()}/")
        return Image.open(io.BytesIO(tab.screenshot()))
