"""What holds for both services."""

import os
import random
import subprocess
import sys
import threading

import pytest

from papertag import PapertagError
from papertag.io.services import Fetched, fetch_pubmed

pytestmark = pytest.mark.slow

ALL = list(range(1, 451))
STOP = 403, {"error": "Forbidden"}
OLD = '{"id": "old", "title": "Old"}\n'
KEY = "s3cret+key"


@pytest.fixture
def keyed(monkeypatch):
    monkeypatch.setenv("OPENALEX_API_KEY", KEY)
    monkeypatch.setenv("NCBI_API_KEY", f"{KEY}\n")


def test_a_limit_ends_the_download(service):
    assert service.fetch(query="roots", limit=130) == Fetched(130, 130, [], {})
    assert (service.numbers(), len(service.requests)) == (ALL[:130], 2)
    assert service.files() == [service.out]


def test_standard_output(service, capsys):
    service.fetch(query="roots", limit=2, out="-")
    assert (len(capsys.readouterr().out.splitlines()), service.files()) == (2, [])


def test_dois_stay_data(service):
    odd = ["10.1/a,type:b", "10.1/a|w2", '10.1/c"[doi]or"d', "10.1/../e?f#g%41", "10.1/<h>;2-i+*"]
    service.dois |= dict(zip(range(11, 16), odd, strict=True)) | {16: "10.1/a"}
    assert service.fetch(ids=[*odd, "10.1000/p1", "10.1000/p3"]).missing == []
    assert service.numbers() == [11, 12, 13, 14, 15, 1, 3]


def test_retries_back_off_and_obey_retry_after(service, clock):
    service.faults = {
        1: "hang up",
        2: (500, "oops"),
        3: (429, {"error": "slow"}, {"Retry-After": "17", "X-RateLimit-Remaining": "5"}),
        4: (503, "", {"Retry-After": "Thu, 01 Jan 1970 00:00:40 GMT"}),
        5: (200, '{"meta": {', {"Retry-After": "soon"}),
    }
    assert service.fetch(query="roots", limit=1).written == 1
    assert [wait for wait in clock.sleeps if wait >= 1] == [1, 2, 17, 40, 16]


def test_retries_end(service):
    service.faults = dict.fromkeys(range(1, 7), (502, "Bad gateway"))
    with pytest.raises(PapertagError, match="6 times in a row: status 502: Bad gateway"):
        service.fetch(query="roots")
    service.faults = {7: (429, "", {"Retry-After": "3600"})}
    with pytest.raises(PapertagError, match="pause of 1 h 0 min"):
        service.fetch(query="roots")


def test_the_key_is_sent_and_never_shown(service, keyed, caplog):
    service.faults = {3: (429, {"api-key": KEY}), 4: (401, {"message": f"bad key {KEY}"})}
    with pytest.raises(PapertagError, match=r"bad key \[key\]. Check \w+_API_KEY") as error:
        service.fetch(query="roots")
    first, (journal,) = service.requests[0], service.files()
    assert first.params.get("api_key") == KEY or first.headers["Authorization"] == f"Bearer {KEY}"
    assert "s3cret" not in f"{error.value} {caplog.text} {first.url} {journal.read_bytes()}"


def test_a_redirect_takes_the_key_nowhere(openalex, pubmed, keyed):
    for asked, other in [(pubmed, openalex), (openalex, pubmed)]:
        asked.faults = {1: (307, "", {"Location": f"{other.url}/works?api_key={KEY}"})}
        with pytest.raises(PapertagError, match=f"redirects to {other.url}/works, and"):
            asked.fetch(query="roots")
    openalex.faults = {2: (301, "", {"Location": f"{pubmed.url}/works/W2"})}
    assert openalex.fetch(ids="W900").merged == {"W900": "W2"}
    assert len(pubmed.requests) == 1


@pytest.mark.parametrize("by_ids", [False, True])
def test_interruptions_change_nothing(service, by_ids):
    dois = ["10.1000/none", *service.dois.values()]
    request = {"ids": dois} if by_ids else {"query": "roots"}
    clean, content = service.fetch(**request), service.out.read_bytes()
    service.out.write_text(OLD)
    service.requests.clear()
    stops = [2, 4, *random.Random(by_ids).sample(range(5, 30), 6)]
    service.faults, fetched = dict.fromkeys(stops, STOP), None
    while fetched is None:
        assert service.out.read_text() == OLD
        try:
            fetched = service.fetch(**request)
        except PapertagError as error:
            assert "Forbidden" in str(error)
    assert (fetched, service.out.read_bytes(), service.files()) == (clean, content, [service.out])


def test_no_papers_replace_no_file(service):
    service.out.write_text(OLD)
    service.dois = {}
    for request in ({"query": "roots"}, {"ids": "10.1000/none"}):
        with pytest.raises(PapertagError, match="nothing was written"):
            service.fetch(**request)
    assert (service.out.read_text(), service.files()) == (OLD, [service.out])


def test_another_query_starts_afresh(service):
    service.faults = {3: STOP}
    with pytest.raises(PapertagError):
        service.fetch(query="roots")
    service.dois = {500: "10.1/new"}
    service.fetch(query="shoots")
    assert service.numbers() == [500]


def test_a_running_download_is_not_joined_and_a_killed_one_resumes(openalex):
    reached, killed = threading.Event(), threading.Event()

    def stall():
        reached.set()
        killed.wait(60)
        return "hang up"

    openalex.faults = {3: stall}
    code = (
        "import sys; from papertag.io.services import fetch_openalex as fetch;"
        "fetch(sys.argv[1], query='roots', base_url=sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, "-c", code, openalex.out, openalex.url]) as child:
        try:
            assert reached.wait(60)
            with pytest.raises(PapertagError, match="running already"):
                openalex.fetch(query="roots")
        finally:
            child.kill()
            killed.set()
    assert not openalex.out.exists()
    openalex.fetch(query="roots")
    assert openalex.requests[3].params["cursor"] == "+200=="
    assert (openalex.numbers(), openalex.files()) == (ALL, [openalex.out])


def test_a_damaged_journal_is_named(service):
    service.faults = {3: STOP}
    with pytest.raises(PapertagError):
        service.fetch(query="roots")
    service.files()[0].write_bytes(b"damaged" * 100)
    with pytest.raises(PapertagError, match=r"\.resume: .* Delete it"):
        service.fetch(query="roots")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"query": " "}, "say what to fetch"),
        ({"query": "a", "ids": "10.1/a"}, "not both"),
        ({"query": "a", "limit": 0}, "1 or more"),
        ({"query": "a", "out": "papers.txt"}, "must end in .jsonl"),
        ({"query": "a", "out": os.curdir}, "it is a folder"),
        ({"query": "\udcff"}, "cannot be sent"),
        ({"ids": "W1|W2"}, "not a DOI or an id"),
    ],
)
def test_mistakes_are_refused_before_any_request(service, options, message):
    with pytest.raises(PapertagError, match=message):
        service.fetch(**options)
    assert (service.requests, service.files()) == ([], [])


def test_a_bad_address_or_key_is_refused(pubmed, monkeypatch):
    with pytest.raises(PapertagError, match="`base_url` must start"):
        fetch_pubmed(pubmed.out, query="a", base_url=pubmed.url.removeprefix("http://"))
    monkeypatch.setenv("NCBI_API_KEY", "two\nlines")
    with pytest.raises(PapertagError, match=r"^NCBI_API_KEY has spaces"):
        pubmed.fetch(query="a")
