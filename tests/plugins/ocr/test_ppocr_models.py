"""Where the models come from. The hub here is a loopback server that holds files in PaddlePaddle's layout."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.pictures import ppocr_models, written
from worthit import InputError, registry
from worthit.ocr import Reader
from worthit_plugins.ocr.ppocr import model_files


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WORTHIT_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def paddle_files():
    """The detector, and the recogniser with its characters moved out into inference.yml, by part and name."""
    folder = ppocr_models()
    import onnxruntime
    import yaml

    detector, recogniser = (next(folder.glob(f"*_{part}_*.onnx")) for part in ("det", "rec"))
    characters = onnxruntime.InferenceSession(recogniser).get_modelmeta().custom_metadata_map["character"]
    settings = {"PostProcess": {"name": "CTCLabelDecode", "character_dict": characters.split("\n")}}
    return {
        ("det", "inference.onnx"): detector.read_bytes(),
        ("det", "inference.yml"): b"PostProcess: {name: DBPostProcess}",
        ("rec", "inference.onnx"): recogniser.read_bytes().replace(b"\x09character", b"\x09xxxxxxxxx"),
        ("rec", "inference.yml"): yaml.dump(settings, Dumper=yaml.CSafeDumper, allow_unicode=True).encode(),
    }


def hubs_etag(path, content):
    if path.endswith(".onnx"):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@pytest.fixture
def hub(paddle_files):
    pytest.importorskip("huggingface_hub")
    files = {
        "/{}/resolve/{}/{}".format(*model_files.REPOSITORIES[part], name): content
        for (part, name), content in paddle_files.items()
    }

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            content = files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", server.etag(self.path, content))
            self.send_header("X-Repo-Commit", self.path.split("/")[-2])
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(server.spoil(self.path, self.do_HEAD()))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked = files, []
        server.etag, server.spoil = hubs_etag, lambda path, content: content
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def worthit(hub, *arguments):
    """In a process of its own, since the hub's client reads its settings when it is imported."""
    env = {key: value for key, value in os.environ.items() if not key.lower().startswith("hf_")}
    env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": env["WORTHIT_CACHE"] + "-hub"}
    command = [Path(sys.executable).with_name("worthit"), "ocr", *arguments]
    return subprocess.run(command, env=env | {"no_proxy": "127.0.0.1"}, capture_output=True, text=True)


def test_fetch_survives_a_failure_and_then_ppocr_is_the_default(hub, tmp_path):
    last = list(hub.files)[2]
    content = hub.files.pop(last)
    failed = worthit(hub, "fetch")
    assert (failed.returncode, "Traceback" in failed.stderr) == (1, False)
    assert "Could not download PaddlePaddle/PP-OCRv6_small_rec_onnx" in failed.stderr
    assert not registry.create("pipeline", "ppocr").ready()

    hub.files[last] = content
    hub.asked.clear()
    assert len(json.loads(worthit(hub, "fetch", "--json").stdout)["files"]) == 2
    assert all("_rec_" in path for path in hub.asked)

    hub.asked.clear()
    written("Größe 1 = ~2").save(tmp_path / "a.png")
    result = json.loads(worthit(hub, "read", tmp_path / "a.png", "--json").stdout)
    assert (result["pipeline"], result["images"][0]["text"].replace(" ", "")) == ("ppocr", "Größe1=~2")
    assert hub.asked == []


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("name", "spoil", "hashed", "cause"),
    [
        (".onnx", flipped, True, "checksum"),
        (".yml", flipped, True, "checksum"),
        (".onnx", lambda content: content[:1000], True, "Could not download"),
        (".onnx", lambda content: b"<html>".ljust(len(content)), False, "Cannot load"),
    ],
    ids=["a flipped bit", "in the settings", "cut off", "a mirror's error page"],
)
def test_a_damaged_download_is_never_kept(hub, tmp_path, name, spoil, hashed, cause):
    hub.spoil = lambda path, content: spoil(content) if path.endswith(name) else content
    if not hashed:
        hub.etag = lambda path, content: "opaque"
    failed = worthit(hub, "fetch")
    assert (failed.returncode, cause in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    assert not list((tmp_path / "cache" / "ppocr").rglob("*"))


def test_without_models_the_message_gives_both_ways():
    ppocr_models()
    with pytest.raises(InputError, match=r"worthit ocr fetch.*WORTHIT_PPOCR_MODELS=FOLDER"):
        Reader("ppocr")
    assert Reader().name == "classic"


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(
        InputError, match=r'\[ppocr\] extra. Run: pip install "huggingface-hub[^"]*" "onnxruntime'
    ):
        Reader("ppocr")


def test_a_mistyped_folder_is_not_passed_over(monkeypatch):
    ppocr_models()
    monkeypatch.setenv("WORTHIT_PPOCR_MODELS", "nowhere")
    with pytest.raises(InputError, match="There is no folder nowhere"):
        Reader()


@pytest.mark.parametrize(
    "names",
    [
        ["PP-OCRv6_small_det_onnx/inference.onnx", "PP-OCRv6_small_rec_onnx/inference.onnx"],
        ["ch_det_infer.onnx", "ch_rec_infer.onnx", "ch_cls_infer.onnx"],
        ["receipts/detection.onnx", "receipts/recognition.onnx"],
        ["ppocrdet.onnx", "ppocrrec.onnx"],
    ],
)
def test_usual_layouts(tmp_path, names):
    ppocr_models()
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [model_files.locate(str(tmp_path), part) for part in ("det", "rec")] == [
        tmp_path / n for n in names[:2]
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"det.onnx": b"torn"}, "Cannot load"),
        ({"det.onnx": b"", "det2.onnx": b""}, "several det models"),
        ({"det.onnx": "rec"}, "not the kind"),
        ({"det.onnx": "det"}, "no rec model"),
        ({"det.onnx": "det", "rec.onnx": "rec"}, "needs its characters"),
        ({"det.onnx": "det", "rec.onnx": "rec", "dict.txt": b"a\nb\n"}, "the list beside it has 2"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, paddle_files, files, cause):
    for name, content in files.items():
        (tmp_path / name).write_bytes(paddle_files.get((content, "inference.onnx"), content))
    with pytest.raises(InputError, match=cause):
        Reader(f"ppocr:models={tmp_path}")
