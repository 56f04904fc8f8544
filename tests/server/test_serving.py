"""Model files that change, and the server as a process."""

import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

import papertag
from papertag import Model, PapertagError
from papertag.server import running
from papertag.server.app import create_app
from tests import planted

TAG = {"url": "/api/models/m/tag", "json": {"papers": [{"title": "w1x1"}], "top": 1}}


@pytest.fixture
def path(planted_path, tmp_path):
    return shutil.copy(planted_path, tmp_path / "m.papertag")


@pytest.fixture(scope="module")
def other():
    """A model with other names, which cannot explain."""
    vocabulary = planted.vocabulary([topic.upper() for topic in planted.TOPICS])
    return papertag.train(planted.corpus(60), vocabulary, method="parabel", threads=1)


def best(client):
    return client.post(**TAG).json()["papers"][0]["tags"][0]["name"]


def test_a_request_in_hand_blocks_neither_health_nor_a_swap(path, other, monkeypatch, cause):
    client, busy, free = TestClient(create_app([path])), threading.Event(), threading.Event()
    models, tag = client.app.state.models, Model.tag
    old = models.get("m").model

    def slow_tag(model, *papers, **options):
        if model is old:
            busy.set()
            assert free.wait(60)
        return tag(model, *papers, **options)

    monkeypatch.setattr(Model, "tag", slow_tag)
    monkeypatch.setattr("papertag.server.watching._POLL_SECONDS", 3600)
    with client, ThreadPoolExecutor(1) as pool:
        slow = pool.submit(best, client)
        assert busy.wait(60)
        assert client.get("/api/health").json()["status"] == "ok"
        other.save(path)
        models.refresh()
        assert models.get("m").model is old  # the file may still be being written
        models.refresh()
        assert best(client) == "BOTANY"
        assert not slow.done()
        free.set()
        assert slow.result() == "botany"
    assert client.get("/api/models/m").json()["explains"] is False
    assert "cannot explain" in cause(client.post(TAG["url"], json={"papers": [], "explain": True}))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "cut short"),
        (lambda path: path.unlink(), "no such file"),
    ],
)
def test_a_broken_file_leaves_the_old_model_serving(path, other, caplog, damage, expected):
    client = TestClient(create_app([path]))
    damage(path)
    for _ in range(5):
        client.app.state.models.refresh()
    assert best(client) == "botany"
    assert [expected in message for message in caplog.messages] == [True]
    health = client.get("/api/health")
    assert health.json()["status"] == "degraded" and expected in health.json()["problems"]["m"]
    assert path.parent.name not in health.text
    other.save(path)
    for _ in range(2):
        client.app.state.models.refresh()
    assert best(client) == "BOTANY"
    assert client.get("/api/health").json() == {"status": "ok", "problems": {}}


def test_two_models_with_one_name(tmp_path):
    with pytest.raises(PapertagError, match="both be served as 'm'"):
        create_app([tmp_path / "m.papertag", tmp_path / "old" / "m.bin"])


def test_a_port_in_use(path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(PapertagError, match=f"cannot listen on 127.0.0.1, port {port}"):
            running.serve([path], "127.0.0.1", port, None)


@pytest.mark.parametrize(
    ("address", "token", "warns"),
    [
        ("0.0.0.0", None, 1),
        ("::", None, 1),
        ("::", "t", 0),
        ("127.0.0.1", None, 0),
        ("::1", None, 0),
    ],
)
def test_exposure_without_a_token_is_warned_of(caplog, address, token, warns):
    running.announce(["m"], address, 8000, token)  # which only logs
    assert sum(record.levelno == logging.WARNING for record in caplog.records) == warns


def test_the_command(path, other):
    script = "import typer; from papertag.cli import serve, terminal\n"
    script += "with terminal.reporting(): typer.run(serve.serve)"
    command = [sys.executable, "-c", script, path, "--port", "0"]
    environment = os.environ | {"PAPERTAG_TOKEN": "s3cret"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            urls = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            with httpx.Client(base_url=next(filter(None, urls))[0], trust_env=False) as client:
                client.timeout = 120
                assert client.post(**TAG).status_code == 401
                client.headers["authorization"] = "Bearer s3cret"
                for count in range(20, 25):
                    papers = [{"references": [f"unknown{n}"]} for n in range(2 * count)]
                    assert client.post(TAG["url"], json={"papers": papers}).status_code == 200
                other.save(path)
                deadline = time.monotonic() + 120
                while best(client) == "botany":
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
        finally:
            server.terminate()
        log = server.stderr.read()
    assert log.count("barely overlap") == 1
    assert "Traceback" not in log
