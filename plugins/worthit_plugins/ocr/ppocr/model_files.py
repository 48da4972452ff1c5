"""Where PP-OCR's models are: in a folder that the user names, or where `fetch` put PaddlePaddle's own."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from worthit import InputError, missing_extra
from worthit.workspace import user_cache

VARIABLE = "WORTHIT_PPOCR_MODELS"

# Pinned, so that a later push changes nobody's results.
REPOSITORIES = {
    "det": ("PaddlePaddle/PP-OCRv6_small_det_onnx", "28fe5895c24fd108c19eb3e8479f4ab385fbfc62"),
    "rec": ("PaddlePaddle/PP-OCRv6_small_rec_onnx", "b8f84f0b80c529de40b4fbb3544b84fa7233a513"),
}
_ADVICE = (
    "Run `worthit ocr fetch` to download PaddlePaddle's (31 MB, from Hugging Face), or name a folder that holds "
    f"a *det*.onnx and a *rec*.onnx, with {VARIABLE}=FOLDER or --pipeline ppocr:models=FOLDER."
)


def ready(models: str | None) -> bool:
    """A folder that the user named counts as ready, so that a mistake in it is reported, not passed over."""
    fetched = all(candidates(folder_of(models), part) for part in REPOSITORIES)
    return find_spec("onnxruntime") is not None and (fetched or bool(_named(models)))


def locate(models: str | None, part: str) -> Path:
    """The one model file for `det` or `rec`."""
    if find_spec("onnxruntime") is None:
        raise missing_extra("ppocr", "ppocr")
    folder = folder_of(models)
    found = candidates(folder, part)
    if len(found) > 1:
        names = ", ".join(str(file.relative_to(folder)) for file in found)
        raise InputError(f"{folder} has several {part} models ({names}). Name a folder that has one.")
    if found:
        return found[0]
    if not _named(models):
        raise InputError(f"ppocr has no models yet. {_ADVICE}")
    problem = f"There is no {part} model in {folder}" if folder.is_dir() else f"There is no folder {folder}"
    raise InputError(f"{problem}. {_ADVICE}")


def _named(models: str | None) -> str | None:
    return models or os.environ.get(VARIABLE)


def folder_of(models: str | None) -> Path:
    return Path(_named(models) or user_cache() / "ppocr").expanduser()


def candidates(folder: Path, part: str) -> list[Path]:
    """A model's part is in its file's name or, in PaddlePaddle's layout, in its folder's."""
    files = sorted([*folder.glob("[!.]*.onnx"), *folder.glob("[!.]*/[!.]*.onnx")])
    return [file for file in files if _part_of(file.relative_to(folder)) == part]


def _part_of(file: Path) -> str | None:
    parts = re.findall("(?<![a-z])(det|rec)", str(file).lower()) or re.findall("det|rec", file.name.lower())
    return parts[-1] if parts else None
