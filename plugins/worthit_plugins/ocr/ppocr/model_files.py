"""Where PP-OCR's models are: in a folder that the user names, or where `fetch` put PaddlePaddle's own."""

import os
import re
import tempfile
from importlib.util import find_spec
from pathlib import Path

from worthit import InputError, WorthitError, missing_extra
from worthit.workspace import user_cache

VARIABLE = "WORTHIT_PPOCR_MODELS"

# Pinned, so that a later push changes nobody's results.
REPOSITORIES = {
    "det": ("PaddlePaddle/PP-OCRv6_small_det_onnx", "28fe5895c24fd108c19eb3e8479f4ab385fbfc62"),
    "rec": ("PaddlePaddle/PP-OCRv6_small_rec_onnx", "b8f84f0b80c529de40b4fbb3544b84fa7233a513"),
}
_FILES = ("inference.yml", "inference.onnx")
_WAYS = (
    "Run `worthit ocr fetch` to download PaddlePaddle's (31 MB, from Hugging Face), or name a folder that holds "
    f"a *det*.onnx and a *rec*.onnx, with {VARIABLE}=FOLDER or --pipeline ppocr:models=FOLDER."
)


def ready(models: str | None) -> bool:
    """A folder that the user named counts as ready, so that a mistake in it is reported, not passed over."""
    fetched = all(_candidates(_folder(models), part) for part in REPOSITORIES)
    return find_spec("onnxruntime") is not None and (fetched or bool(_named(models)))


def locate(models: str | None, part: str) -> Path:
    """The one model file for `det` or `rec`."""
    if find_spec("onnxruntime") is None:
        raise missing_extra("ppocr", "ppocr")
    folder = _folder(models)
    found = _candidates(folder, part)
    if len(found) > 1:
        names = ", ".join(str(file.relative_to(folder)) for file in found)
        raise InputError(f"{folder} has several {part} models ({names}). Name a folder that has one.")
    if found:
        return found[0]
    if not _named(models):
        raise InputError(f"ppocr has no models yet. {_WAYS}")
    problem = f"There is no {part} model in {folder}" if folder.is_dir() else f"There is no folder {folder}"
    raise InputError(f"{problem}. {_WAYS}")


def fetch(models: str | None) -> list[Path]:
    """Downloads the models that the folder lacks. One arrives whole or not at all."""
    if find_spec("huggingface_hub") is None:
        raise missing_extra("Fetching PP-OCR's models", "ppocr")
    folder = _folder(models)
    for part, (repository, revision) in REPOSITORIES.items():
        if not _candidates(folder, part):
            _download(repository, revision, folder)
    return [locate(models, part) for part in REPOSITORIES]


def _download(repository: str, revision: str, folder: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as partial:
            for name in _FILES:
                hf_hub_download(repository, name, revision=revision, local_dir=partial, token=False)
            target = folder / repository.partition("/")[2]
            target.mkdir(exist_ok=True)
            for name in _FILES:
                Path(partial, name).replace(target / name)
    except Exception as error:  # The client's errors have no common base.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise WorthitError(
            f"Could not download {repository} to {folder}: {cause}. Try again, set HF_ENDPOINT to a mirror, "
            f"or copy the models from another machine and set {VARIABLE}=FOLDER."
        ) from error


def _named(models: str | None) -> str | None:
    return models or os.environ.get(VARIABLE)


def _folder(models: str | None) -> Path:
    return Path(_named(models) or user_cache() / "ppocr").expanduser()


def _candidates(folder: Path, part: str) -> list[Path]:
    """A model's part is in its file's name or, in PaddlePaddle's layout, in its folder's."""
    files = sorted([*folder.glob("[!.]*.onnx"), *folder.glob("[!.]*/[!.]*.onnx")])
    return [file for file in files if _part_of(file.relative_to(folder)) == part]


def _part_of(file: Path) -> str | None:
    parts = re.findall("(?<![a-z])(det|rec)", str(file).lower()) or re.findall("det|rec", file.name.lower())
    return parts[-1] if parts else None
