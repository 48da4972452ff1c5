"""Writes pictures with their labels, and a contact sheet of the first of them."""

import io
import itertools
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from worthit.errors import InputError
from worthit.ocr import Labels, PictureKind, TrainablePipeline, Word, load_image, write_labels
from worthit.storage import replacing
from worthit_flows.ocr_learning.inputs import made_folder
from worthit_flows.options.ocr import PathLike
from worthit_flows.path import reporting
from worthit_flows.runtime import FlowResult, current, progress

LABELS, OUTLINES, SHEET = "labels.jsonl", "outlines.json", "contact-sheet.png"
_SHEET_WIDTH, _SHEET_HEIGHT = 1300, 900


@dataclass(kw_only=True)
class Pictures(FlowResult):
    """A new folder of labelled pictures."""

    output: Path
    images: int
    words: int
    labels: Path
    contact_sheet: Path

    def summary(self) -> str:
        written = f"{self.images:,} images, with {self.words:,} words in all"
        return f"Wrote {written}, to {self.output}. See {self.contact_sheet}."


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """A place to write in, which becomes `path` once all is there. Nothing that exists is overwritten."""
    target = Path(path).expanduser().resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir()) or target == Path.cwd()):
        raise InputError(f"{path} already exists. Give the output a new folder.")
    made_folder(target.parent)
    with replacing(target) as partial:
        partial.mkdir()
        yield partial


def save_picture(folder: Path, number: int, image: np.ndarray) -> Path:
    path = folder / "images" / f"{number:06}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, compress_level=1)
    return path


def write_rendered(
    pipeline: TrainablePipeline, kind: PictureKind, count: int, fonts: str | None, seed: int, folder: Path
) -> list[Labels]:
    """Renders into a folder. Picture n depends only on the fonts, the seed and n."""
    labels, outlines = [], {}
    with progress(f"Rendering {count:,} {kind}", count) as bar:
        for number in range(count):
            # The last number keeps these apart from the rows that training renders with the same seed.
            picture = pipeline.render(kind, fonts, np.random.default_rng([seed, number, 1]))
            path, words = save_picture(folder, number, picture.image), picture.words
            is_scene = kind == "scenes"
            labels.append(
                Labels(path, words) if is_scene else Labels.of_crop(path, words[0].text, words[0].splits)
            )
            corners = {
                "characters": picture.characters.round(1).tolist(),
                "lines": picture.lines.round(1).tolist(),
            }
            outlines[path.relative_to(folder).as_posix()] = corners
            bar.advance()
    write_labels(folder / LABELS, labels)
    (folder / OUTLINES).write_text(json.dumps({"version": 1, "images": outlines}), encoding="utf-8")
    return labels


def publish_pictures(title: str, labels: list[Labels], folder: Path, output: PathLike) -> Pictures:
    """Draws the contact sheet into `folder`, which is about to become `output`, and writes the report."""
    sheet, output = _contact_sheet(labels), Path(output)
    (folder / SHEET).write_bytes(sheet)
    words = sum(len(each.text.split()) for each in labels)
    result = Pictures(
        output=output, images=len(labels), words=words, labels=output / LABELS, contact_sheet=output / SHEET
    )
    current().run.log(metrics={"images": result.images, "words": words})
    with reporting(title, result) as page:
        page.add_figure("contact-sheet", sheet, "The first pictures, with their boxes and character splits.")
    return result


def _contact_sheet(labels: Iterable[Labels]) -> bytes:
    sheet, x, y, bottom = Image.new("RGB", (_SHEET_WIDTH, _SHEET_HEIGHT), "white"), 0, 0, 0
    for card in map(_card, itertools.islice(labels, 400)):
        x, y = (0, bottom) if x and x + card.width > _SHEET_WIDTH else (x, y)
        if y + card.height > _SHEET_HEIGHT:
            break
        sheet.paste(card, (x, y))
        x, bottom = x + card.width + 4, y + card.height + 4
    buffer = io.BytesIO()
    sheet.crop((0, 0, _SHEET_WIDTH, bottom)).save(buffer, "png")
    return buffer.getvalue()


def _card(labels: Labels) -> Image.Image:
    picture = Image.fromarray(load_image(labels.image))
    if labels.measure != "cropped":
        for word in labels.words:
            ImageDraw.Draw(picture).rectangle(word.box, outline="lime", width=2)
            _tick_splits(picture, word, word.box[3])
        picture.thumbnail((430, 290))
        return picture
    card = Image.new("RGB", (max(picture.width, 6 * len(labels.text)), picture.height + 18), "white")
    card.paste(picture)
    _tick_splits(card, labels.words[0], picture.height)
    ImageDraw.Draw(card).text((0, picture.height + 4), labels.text, "black")
    return card


def _tick_splits(picture: Image.Image, word: Word, y: float) -> None:
    for x in word.splits or ():
        ImageDraw.Draw(picture).line((x, y - 3, x, y + 3), "red")
