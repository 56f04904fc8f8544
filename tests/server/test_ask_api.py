import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

import papertag
from papertag import PapertagError
from papertag.qa import asking
from papertag.server.app import create_app
from tests import quick
from tests.qa.test_asking import PAPERS, QUESTION

ADDRESS, ASK = "http://127.0.0.1:8000", "/api/indexes/moss/ask"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("asked") / "moss.index"
    papertag.build_index(PAPERS, encoder="none").save(path)
    return path


@pytest.fixture
def client(path):
    with TestClient(create_app([], indexes=[path]), ADDRESS) as client:
        yield client


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 3), ({"min_score": 0.44}, 1), ({"min_score": 1}, 0), ({"years": [None, 2010]}, 1)],
)
def test_the_answers_are_those_of_python(client, path, tiny_reader, options, count):
    expected = papertag.ask(papertag.load_index(path), QUESTION, **options)
    response = client.post(ASK, json={"question": QUESTION, **options})
    assert response.json() == asking.answers_record(expected) and len(expected) == count


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, '"question": Field required'),
        ({"question": " "}, "is empty"),
        ({"question": "a" * 301}, "at most 300"),
        ({"question": "a", "top": 31}, '"top"'),
        ({"question": "a", "min_score": 2}, '"min_score"'),
        ({"question": "a", "model": "other"}, "not a known key"),
        ({"question": "a", "venues": ["nowhere"]}, "nowhere"),
    ],
)
def test_mistakes_are_named(client, tiny_reader, problem_detail, body, words):
    assert words in problem_detail(client.post(ASK, json=body))


def test_a_named_model_is_loaded_at_the_start_and_needs_the_token(path, problem_detail):
    with pytest.raises(PapertagError, match="not trained to answer"):
        create_app([], indexes=[path], qa_model=quick.encoder())
    client = TestClient(create_app([], "secret", [path], qa_model=quick.encoder("reader")), ADDRESS)
    body = {"question": QUESTION}
    problem_detail(client.post(ASK, json=body), 401)
    response = client.post(ASK, json=body, headers={"Authorization": "Bearer secret"})
    assert response.json()["answers"][0]["text"] == "Astronomy"


def test_a_failing_download_holds_up_no_search_and_is_reported(
    client, monkeypatch, problem_detail, caplog
):
    has_started, may_end = threading.Event(), threading.Event()

    def download():
        has_started.set()
        may_end.wait(60)
        raise PapertagError("no hub")

    monkeypatch.setattr(asking, "_default_model", download)
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(client.post, ASK, json={"question": QUESTION})
        assert has_started.wait(60)
        assert client.post("/api/indexes/moss/search", json={"query": "moss"}).json()["hits"]
        assert not asked.done()
        may_end.set()
        assert "could not be loaded" in problem_detail(asked.result(), 500)
    assert "no hub" in caplog.text


def test_without_the_extra_no_question_is_offered(path, monkeypatch, problem_detail):
    monkeypatch.setitem(sys.modules, "transformers", None)
    client = TestClient(create_app([], indexes=[path]), ADDRESS)
    assert client.get("/api/indexes/moss").json()["can_ask"] is False
    detail = problem_detail(client.post(ASK, json={"question": QUESTION}), 501)
    assert "neural" in detail
    assert sys.executable not in detail
