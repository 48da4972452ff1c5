"""Downloads PaddlePaddle's models from Hugging Face. One is kept only when it is whole and loads."""

import hashlib
import os
import re
import tempfile
from importlib.util import find_spec
from pathlib import Path

from worthit import WorthitError, missing_extra
from worthit_plugins.ocr.ppocr import model_files
from worthit_plugins.ocr.ppocr.networks import Detector, Recogniser

_FILES = ("inference.yml", "inference.onnx")
_NETWORKS = {"det": Detector, "rec": Recogniser}


def fetch(models: str | None) -> list[Path]:
    """Downloads the models that the folder lacks, and returns the files of both."""
    if not (find_spec("huggingface_hub") and find_spec("onnxruntime")):
        raise missing_extra("Fetching PP-OCR's models", "ppocr")
    folder = model_files.folder_of(models)
    for part, (repository, _) in model_files.REPOSITORIES.items():
        if model_files.candidates(folder, part):
            continue
        try:
            _download(part, folder)
        except Exception as error:  # The client's errors have no common base.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise WorthitError(
                f"Could not download {repository} to {folder}: {cause}. Try again, set HF_ENDPOINT to a mirror, "
                f"or copy the models from another machine and set {model_files.VARIABLE}=FOLDER."
            ) from error
    return [model_files.locate(models, part) for part in model_files.REPOSITORIES]


def _download(part: str, folder: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    repository, revision = model_files.REPOSITORIES[part]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as partial:
        for name in _FILES:
            etag = get_hf_file_metadata(hf_hub_url(repository, name, revision=revision), token=False).etag
            file = hf_hub_download(repository, name, revision=revision, local_dir=partial, token=False)
            _check(Path(file), etag or "")
        _NETWORKS[part](Path(partial, "inference.onnx"))
        target = folder / repository.partition("/")[2]
        target.mkdir(exist_ok=True)
        # The model goes last, since it is what later calls look for.
        for name in _FILES:
            Path(partial, name).replace(target / name)


def _check(file: Path, etag: str) -> None:
    """The client checks only the size. The hub's ETag is a hash of a large file, or of a small one as a Git blob."""
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", etag):
        return
    content, algorithm = file.read_bytes(), "sha1" if len(etag) == 40 else "sha256"
    forms = content, b"blob %d\0" % len(content) + content
    if all(hashlib.new(algorithm, form).hexdigest() != etag for form in forms):
        raise WorthitError(f"{file.name} arrived damaged, since its checksum is not the hub's")
