"""Both OCR pipelines beside Tesseract and RapidOCR: accuracy on public sets, clean and small print, and speed."""

import csv
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import harness
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from worthit.ocr import Labels, Reader, Tally, Word, read_labels, tally

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.clean_print import KINDS, clean_print

SETS = {
    "scenes": "icdar2003_train",
    "crops": "iiit5k",
    "web": "icdar2013_borndigital_train",
    "receipts": "sroie_sample",
}
CORES = os.cpu_count()
RAPIDOCR_TUNED = {
    "Global.max_side_len": 640,
    "Global.use_cls": False,
    "Det.limit_side_len": 32,
    "Rec.rec_batch_num": 1,
    "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
}


def worthit(spec):
    reader = Reader(spec)
    return lambda files, cropped: [each.words for each in reader.read(files, cropped=cropped)]


def tesseract(files, cropped):
    """At its fastest: one process a core, each on one thread, which loads its model once."""

    def share(files):
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
            print(*files, sep="\n", file=listing, flush=True)
            command = ["tesseract", listing.name, "-", "--psm", "8" if cropped else "11", "tsv"]
            env = os.environ | {"OMP_THREAD_LIMIT": "1"}
            lines = subprocess.run(
                command, env=env, capture_output=True, text=True, check=True
            ).stdout.splitlines()
        pages = [[] for _ in files]
        for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
            if row["text"].strip():
                x, y, width, height = (int(row[key]) for key in ("left", "top", "width", "height"))
                word = Word((x, y, x + width, y + height), row["text"], float(row["conf"]) / 100)
                pages[int(row["page_num"]) - 1].append(word)
        return pages

    count = min(CORES, len(files))
    with ThreadPoolExecutor(count) as pool:
        shares = list(pool.map(share, [files[start::count] for start in range(count)]))
    return [shares[place % count][place // count] for place in range(len(files))]


def rapidocr(**settings):
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"} | settings)

    def read(file, cropped):
        if cropped:
            return [
                Word((0, 0, 1, 1), text) for text in engine(file, use_det=False, use_cls=False).txts or ()
            ]
        result = engine(file, use_det=True, use_cls=settings.get("Global.use_cls", True))
        lines = zip(result.txts, result.boxes, strict=True) if getattr(result, "txts", None) else ()
        return [word for text, corners in lines for word in shared_out(text, corners)]

    return lambda files, cropped: [read(str(file), cropped) for file in files]


def shared_out(text, corners):
    """RapidOCR gives lines. Each word gets its characters' share of the line's outline."""
    start = 0
    for word in text.split(" "):
        shares = np.array([[start], [start + len(word)]]) / max(len(text), 1)
        points = np.vstack([corners[a] + shares * (corners[b] - corners[a]) for a, b in ((0, 1), (3, 2))])
        start += len(word) + 1
        yield Word((*points.min(axis=0), *points.max(axis=0)), word)


def small_print(scenes, folder):
    """Scenes at 1 to 3 megapixels, each with four lines 10 to 14 pixels high, half of them faint."""
    import matplotlib

    fonts = Path(matplotlib.get_data_path(), "fonts/ttf")
    names = [
        "DejaVuSans.ttf",
        "DejaVuSerif.ttf",
        "DejaVuSansMono.ttf",
        "STIXGeneral.ttf",
        "DejaVuSans-Bold.ttf",
    ]
    vocabulary = [
        "terms",
        "apply",
        "every",
        "order",
        "batch",
        "number",
        "frozen",
        "serial",
        "warranty",
        "rights",
    ]
    random, labels = np.random.default_rng(1), []
    for number, scene in enumerate(scenes[7::12]):
        width, height = [(1280, 960), (1600, 1200), (2000, 1500)][number % 3]
        picture = Image.open(scene.image).convert("RGB").resize((width, height))
        grey, lines = np.asarray(picture.convert("L")), []
        for quarter in range(4):
            spots = random.integers(
                [0, quarter * height // 4], [width - 300, (quarter + 1) * height // 4 - 40], (30, 2)
            )
            _, x, y = min((grey[y : y + 30, x : x + 280].std(), x, y) for x, y in spots.tolist())
            ground = int(grey[y : y + 30, x : x + 280].mean())
            ink = ground + (1 if ground < 128 else -1) * (60, 120)[quarter % 2]
            lines.append(" ".join(random.choice(vocabulary, random.integers(2, 5))))
            font = ImageFont.truetype(fonts / random.choice(names), int(random.integers(10, 15)))
            ImageDraw.Draw(picture).text((x + 5, y + 8), lines[-1], (ink,) * 3, font)
        picture.save(folder / f"{number}.jpg", quality=92)
        labels.append(
            Labels(folder / f"{number}.jpg", measure="text", text=" ".join(lines), protocol="icdar")
        )
    return labels


def accuracy(readers, sets):
    harness.print_header("Reader", *(f"{name} ({len(labels):,})" for name, labels in sets.items()))
    for name, read in readers.items():
        pages = {key: read([each.image for each in labels], key == "crops") for key, labels in sets.items()}
        for title, floor in [(name, 0), (f"{name}, confidence ≥ 50", 0.5)][: 1 + (name == "Tesseract")]:
            cells = []
            for key, labels in sets.items():
                kept = ([word for word in words if word.confidence >= floor] for words in pages[key])
                total = sum(map(tally, kept, labels), Tally())
                # The scenes under the small print have text of their own, so only recall means anything there.
                cells.append(f"{100 * (total.recall if key == 'small-print' else total.f1):.1f}")
            harness.print_row(title, *cells)


def clean(readers, folder, count=100):
    """On fonts and seeds that no constant was chosen on. Case and punctuation count."""
    harness.print_header("Reader: pictures read exactly; F1 of words", *KINDS)
    drawn = {kind: {} for kind in KINDS}
    for kind, seed in itertools.product(KINDS, range(3000, 3000 + count)):
        picture, drawn[kind][folder / f"{kind}-{seed}.png"] = clean_print(kind, seed)
        picture.save(folder / f"{kind}-{seed}.png", compress_level=1)
    for name, read in readers.items():
        cells = []
        for texts in drawn.values():
            found = [Counter(word.text for word in words) for words in read(list(texts), False)]
            pairs = list(zip(found, (Counter(text.split()) for text in texts.values()), strict=True))
            total = sum((Tally((a & b).total(), a.total(), b.total()) for a, b in pairs), Tally())
            cells.append(f"{100 * sum(a == b for a, b in pairs) / count:.0f}; {100 * total.f1:.1f}")
        harness.print_row(name, *cells)


def speed(readers, sets):
    """Models are loaded and warm, and decoding the file counts. Tesseract alone starts a process for each call."""
    harness.print_header("Reader", "Set", "Score", "ms per image, in a batch", "ms, one at a time")
    for key, labels in sets.items():
        files, cropped = [each.image for each in labels], key == "crops"
        for name, read in readers.items():
            read(files[:1], cropped)
            start = time.perf_counter()
            pages = read(files, cropped)
            batch = alone = time.perf_counter() - start
            if not name.startswith("RapidOCR"):  # It has no batch call, so that was one at a time already.
                for file in files:
                    read([file], cropped)
                alone = time.perf_counter() - start - batch
            score = f"{100 * sum(map(tally, pages, labels), Tally()).f1:.1f}"
            times = (f"{1000 * seconds / len(files):.0f}" for seconds in (batch, alone))
            harness.print_row(name, f"{key} ({len(files)})", score, *times)


def commands(pipelines, scene, folder):
    Image.open(scene).resize((8000, 6000)).save(folder / "large.jpg")
    harness.print_header("Command", "Image", "Seconds", "Peak MB")
    for name, spec in pipelines.items():
        for title, file in ("one scene", scene), ("48 megapixels", folder / "large.jpg"):
            done = harness.run(harness.WORTHIT, "ocr", "read", file, "--pipeline", spec)
            harness.print_row(
                f"ocr read --pipeline {name}", title, f"{done.seconds:.2f}", f"{done.peak_mb:.0f}"
            )


def main():
    makers = {
        "classic": lambda: worthit(pipelines["classic"]),
        "ppocr": lambda: worthit(pipelines["ppocr"]),
        "Tesseract": lambda: tesseract,
        "RapidOCR": lambda: rapidocr(**threads),
        "RapidOCR-640": lambda: rapidocr(**threads, **RAPIDOCR_TUNED),
    }
    options = harness.parser(__doc__)
    options.add_argument("--part", nargs="+", default=["clean", "accuracy", "speed", "commands"])
    options.add_argument("--readers", nargs="+", choices=makers, default=list(makers))
    options.add_argument(
        "--sets", nargs="+", choices=[*SETS, "small-print"], help="by default all, and scenes for speed"
    )
    options.add_argument(
        "--timed", type=int, default=25, help="how many evenly spaced images of a set are timed"
    )
    given = options.parse_args()
    if not given.data and given.part != ["clean"]:
        sys.exit("This benchmark needs --data.")
    # The same model files as the peer's, so that only the work around them differs.
    models = Path(find_spec("rapidocr").origin).with_name("models")
    pipelines = {"classic": "classic", "ppocr": f"ppocr:models={models}"}
    # When nothing is timed, the peer's spinning threads would only waste a core.
    threads = {} if "speed" in given.part else {"EngineConfig.onnxruntime.intra_op_num_threads": 1}
    readers = {name: makers[name]() for name in given.readers}
    with tempfile.TemporaryDirectory() as scratch:
        if "clean" in given.part:
            clean(readers, Path(scratch))
        if not given.data:
            return
        sets = {name: read_labels(given.data / "ocr" / folder) for name, folder in SETS.items()}
        sets["web"] = [replace(each, measure="text") for each in sets["web"]]
        if "accuracy" in given.part or "small-print" in (given.sets or ()):
            sets["small-print"] = small_print(sets["scenes"], Path(scratch))
        if "accuracy" in given.part:
            accuracy(readers, {name: sets[name] for name in given.sets or sets})
        if "speed" in given.part:
            speed(
                readers,
                {k: sets[k][:: max(len(sets[k]) // given.timed, 1)] for k in given.sets or ["scenes"]},
            )
        if "commands" in given.part:
            ours = {name: spec for name, spec in pipelines.items() if name in readers}
            commands(ours, sets["scenes"][0].image, Path(scratch))


if __name__ == "__main__":
    main()
