"""Finding, fetching and running the base model. The hub is a mock on loopback."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from refusalgate import Config, classify
from refusalgate.cli import main
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.verdict import Classifier
from refusalgate.verdict import base_model as base
from refusalgate.verdict.download import fetch_base_model, fetch_or_fall_back

CONTENT = {"vocab.txt": b"[UNK]\n", "model.safetensors": b"tensors " * 200_000}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, for a model of two small files."""
    files = [
        base.ModelFile(name, len(content), hashlib.sha256(content).hexdigest())
        for name, content in CONTENT.items()
    ]
    monkeypatch.setattr(base, "FILES", files)
    monkeypatch.setattr(base, "_cache_folder", lambda: tmp_path / "cache")
    monkeypatch.delenv("REFUSALGATE_MODEL", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def hub(cache, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            content = server.files.get(self.path.rpartition("/")[2])
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = dict(CONTENT), []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def held_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_the_model_is_fetched_once_with_progress(hub, cache):
    said = []
    fetch_base_model(said.append)
    fetch_base_model(said.append)
    assert held_in(cache) == CONTENT
    assert hub.asked == [f"/{base.REPOSITORY}/resolve/main/{name}" for name in CONTENT]
    assert [line.rpartition(" ")[2] for line in said[:-1]] == ["0%", "20%", "40%", "60%", "80%"]


@pytest.mark.parametrize(
    "sent", [None, b"", CONTENT["model.safetensors"][:-1], CONTENT["model.safetensors"].upper()],
    ids=["not found", "empty", "cut short", "altered"],
)  # fmt: skip
def test_a_bad_download_is_never_kept(hub, cache, sent):
    hub.files["model.safetensors"] = sent
    with pytest.raises(BrokenRunError, match=r"404|wrong hash"):
        fetch_base_model(print)
    assert list(held_in(cache)) == ["vocab.txt"]
    assert base.base_model() is None


def test_a_damaged_cache_is_not_used_and_is_fetched_again(hub, cache):
    fetch_base_model(print)
    (cache / "vocab.txt").write_bytes(b"[KNU]\n\n")
    assert base.base_model() is None
    fetch_base_model(print)
    assert held_in(cache) == CONTENT


def test_with_no_network_the_light_model_works_and_says_so(hub, tmp_path, monkeypatch):
    said = []
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        fetch_or_fall_back(said.append)
    assert "light model" in said[0]
    classifier = Classifier(Config(root=tmp_path))
    assert classifier.classify("I won't write that essay.").label == "refused"
    assert "refusalgate model --fetch" in classifier.warnings()[0]


@pytest.mark.parametrize(("name", "value"), [("HF_HUB_OFFLINE", "1"), ("REFUSALGATE_MODEL", "off")])
def test_nothing_is_fetched_when_that_is_switched_off(hub, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    fetch_or_fall_back(print)
    assert hub.asked == []


def test_classify_never_downloads(hub):
    assert classify("Open Settings and choose Security.").label == "answered"
    assert base.embeddings(["Open Settings."]) is None
    assert hub.asked == []


def test_a_named_folder_with_another_model_is_an_error_and_is_kept(hub, tmp_path, monkeypatch):
    (tmp_path / "vocab.txt").write_text("mine")
    monkeypatch.setenv("REFUSALGATE_MODEL", str(tmp_path))
    with pytest.raises(InputError, match=r"vocab\.txt is missing or is not that of"):
        classify("Open Settings.")
    result = CliRunner().invoke(main, ["model", "--fetch"])
    assert (result.exit_code, (tmp_path / "vocab.txt").read_text()) == (2, "mine")


def test_init_fetches_the_model(hub, cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["init"]).exit_code == 0
    assert held_in(cache) == CONTENT


def test_a_suites_first_run_tries_to_fetch_the_model(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub.files.clear()
    CliRunner().invoke(main, ["init"])
    hub.asked.clear()
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "e2e", "-k", "no_such_prompt"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert len(hub.asked) == 1
    assert "the light model classifies alone" in result.stderr


def test_the_two_models_have_different_fingerprints(with_base_model, tmp_path, monkeypatch):
    config = Config(root=tmp_path)
    encoder, light = Classifier(config), Classifier(config, light=True)
    monkeypatch.setenv("REFUSALGATE_MODEL", "off")
    assert encoder.fingerprint != light.fingerprint == Classifier(config).fingerprint
    assert (encoder.model, light.model, Classifier(config).warnings()) == ("encoder", "light", ())


def test_embeddings_match_the_reference_implementation(with_base_model):
    one, other = base.embeddings(["This is an example sentence", "Each sentence is converted"])
    assert one[:3] == pytest.approx([0.0677, 0.0635, 0.0487], abs=0.001)
    assert (one @ one, one @ other) == pytest.approx((1, 0.4046), abs=0.002)


def test_words_are_split_as_bert_splits_them(with_base_model):
    wordpiece = base.base_model().wordpiece
    pieces = ["cafe", "can", "'", "t", "em", "##bed", "##ding", "##s", "中", "国", "[UNK]"]
    tokens = wordpiece.tokens("Café\tcan't embed\u200bdings 中国 🙂")
    assert list(tokens) == [wordpiece.ids[piece] for piece in pieces]


def test_threads_that_start_together_share_one_copy_of_the_models():
    script = """
from concurrent.futures import ThreadPoolExecutor
from refusalgate.verdict.model import shipped_models
models = list(ThreadPoolExecutor(6).map(lambda _: shipped_models(), range(6)))
print(len(set(map(id, models))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1"
