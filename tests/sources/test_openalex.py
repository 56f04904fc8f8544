import pytest

from papertag import PapertagError
from papertag.sources import Fetched

SPENT = 429, {"error": "Rate limit"}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "7500"}


def test_a_query_is_paged_to_its_end(openalex):
    fetched = openalex.fetch(query='"root & shoot", #1', filter="type:article")
    assert fetched == Fetched(450, 450, [], {})
    assert openalex.numbers() == list(range(1, 451))
    paper = openalex.papers()[0]
    assert (paper["title"], paper["abstract"], paper["labels"]) == ("Wörk 1", "Roots grow", ["T1"])
    assert openalex.requests[1].params == {
        "search": '"root & shoot", #1',
        "filter": "type:article",
        "per_page": "100",
        "cursor": "+100==",
    }


def test_a_shortfall_is_reported(openalex, caplog):
    openalex.overcount = 3
    assert openalex.fetch(query="roots") == Fetched(450, 453, [], {})
    assert "OpenAlex counts 453 papers, but 450 arrived" in caplog.text


def test_a_bad_filter_is_not_retried(openalex):
    with pytest.raises(PapertagError, match="colour is not a valid field"):
        openalex.fetch(filter="colour:red")
    assert (len(openalex.requests), openalex.files()) == (1, [])


def test_ids_go_in_batches(openalex):
    openalex.fetch(ids=[f"https://openalex.org/W{n}" for n in range(250, 0, -1)])
    assert (openalex.numbers(), len(openalex.requests)) == (list(range(250, 0, -1)), 3)


def test_merged_and_missing_ids(openalex, caplog):
    openalex.merged = {"W900": "W901", "W901": "W7"}
    fetched = openalex.fetch(ids="w2, W900, W999, 10.1000/P2, 10.1000/none, pmid:5")
    assert fetched == Fetched(3, 6, ["W999", "10.1000/none"], {"W900": "W7"})
    assert openalex.numbers() == [2, 7, 5]
    assert "no record for 2 ids: 'W999', '10.1000/none'" in caplog.text


def test_endless_redirects_and_cursors_stop(openalex):
    openalex.merged = {"W900": "W900"}
    with pytest.raises(PapertagError, match="in a circle"):
        openalex.fetch(ids="W900")
    page = {"meta": {"count": 9, "next_cursor": "a"}, "results": [openalex.work(1)]}
    openalex.answer = lambda _: (200, page)
    with pytest.raises(PapertagError, match="same cursor twice"):
        openalex.fetch(query="roots")


def test_a_spent_budget_stops_at_once_and_keeps_the_cursor(openalex):
    openalex.faults = {3: SPENT}
    with pytest.raises(PapertagError, match=r"budget .* resets in 2 h 5 min"):
        openalex.fetch(query="roots")
    openalex.fetch(query="roots")
    assert openalex.requests[3].params["cursor"] == "+200=="
    assert openalex.numbers() == list(range(1, 451))


def test_an_expired_cursor_starts_again_without_duplicates(openalex):
    openalex.faults = {3: SPENT, 4: (400, {"message": "Invalid cursor"})}
    with pytest.raises(PapertagError):
        openalex.fetch(query="roots")
    openalex.fetch(query="roots")
    assert openalex.numbers() == list(range(1, 451))


def test_a_bad_record_is_named_or_skipped(openalex, caplog):
    work = openalex.work
    openalex.work = lambda n: work(n) | ({"title": {"a": 1}} if n == 3 else {})
    with pytest.raises(PapertagError, match=r"a reply from OpenAlex.*record 3.*title"):
        openalex.fetch(query="roots")
    assert openalex.fetch(query="roots", skip_bad=True).written == 449
    assert "Skipped 1 bad record" in caplog.text


def test_a_mistyped_label_field_costs_no_second_download(openalex):
    with pytest.raises(PapertagError, match="no paper has the field 'concept'"):
        openalex.fetch(query="roots", limit=5, labels="concept")
    openalex.fetch(query="roots", limit=5, labels="concepts")
    assert (openalex.papers()[0]["labels"], len(openalex.requests)) == (["C2"], 1)
