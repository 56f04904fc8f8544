import socket
import sys
import traceback
from pathlib import Path

import pytest

import papertag
from papertag import PapertagError, ZoteroLibrary
from tests.zotero.server import GROUP, WEB_KEY

WEB = ZoteroLibrary(web=True)


def test_every_request_survives_a_rate_limit(zotero, add_papers, model, pauses):
    [key] = add_papers(1)
    zotero.mine.attach(key, "astronomy")
    limited = (429, "Too many requests", {"Retry-After": 7})
    zotero.hook = lambda request: limited if len(zotero.requests) % 2 else None
    assert papertag.tag_zotero(model, WEB, write=True, top=1).tag_count == 1
    assert zotero.mine.names(key) == ["papertag: astronomy"]
    assert pauses == [7] * (len(zotero.requests) // 2)


def test_a_request_for_a_pause_is_obeyed(zotero, pauses):
    zotero.extra_headers = {"Backoff": 30}
    assert list(papertag.read_zotero(WEB)) == []
    assert pauses == [30]


@pytest.mark.parametrize("fault", [(503, "Down", {}), (409, "Locked", {}), (200, '[{"key', {})])
def test_a_passing_fault_is_tried_again(zotero, library, fault):
    zotero.mine.add("A paper")
    zotero.hook = lambda request: fault if len(zotero.requests) == 3 else None
    assert len(list(papertag.read_zotero(library))) == 1


@pytest.mark.parametrize(("answer", "dialogs"), [("Always Allow", 1), ("Allow", 3)])
def test_the_local_zotero_asks_its_user_for_leave(zotero, add_papers, model, answer, dialogs):
    add_papers(101)
    zotero.dialog_answer = answer
    assert papertag.tag_zotero(model, write=True, top=1).tag_count == 101
    assert zotero.dialogs == dialogs


def test_the_local_zotero_may_refuse(zotero, add_papers, model):
    add_papers(1)
    zotero.dialog_answer = "Deny"
    with pytest.raises(PapertagError, match="does not allow papertag to write"):
        papertag.tag_zotero(model, write=True)
    zotero.is_local_enabled = False
    with pytest.raises(PapertagError, match="Allow other applications"):
        papertag.tag_zotero(model)


def test_an_older_zotero_is_read_and_refused_at_once_for_writing(zotero, add_papers, model):
    add_papers(1)
    zotero.server_id = None
    with pytest.raises(PapertagError, match=r"version 10.*web=True"):
        papertag.tag_zotero(model, write=True)
    assert len(zotero.requests) == 1
    assert papertag.tag_zotero(model, top=1).tag_count == 1


def test_a_zotero_that_is_not_running_is_named_at_once(pauses):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        library = ZoteroLibrary(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/api")
        with pytest.raises(PapertagError, match=r"does not answer at 127.0.0.1:\d+. Start it"):
            list(papertag.read_zotero(library))
    assert pauses == []


def test_a_key_that_cannot_write_is_refused_before_reading(zotero, model):
    zotero.access = {"user": {"library": True}, "groups": {GROUP: {"library": True, "write": True}}}
    with pytest.raises(PapertagError, match="may not write"):
        papertag.tag_zotero(model, WEB, write=True)
    assert len(zotero.requests) == 1
    assert papertag.tag_zotero(model, ZoteroLibrary(web=True, group=GROUP), write=True).written


def test_no_key_reaches_a_log_a_file_an_address_or_the_other_api(
    zotero, add_papers, tag, library, caplog
):
    caplog.set_level("DEBUG")
    keys = add_papers(60)

    def echo(request):
        key = request.headers.get("zotero-api-key")
        zotero.refused[keys[0]] = (403, f"Key {key} may not")
        if request.is_write:
            return {2: (500, f"Key {key} broke", {}), 3: (400, f"Bad key {key}", {})}.get(
                len(zotero.writes())
            )
        return None

    zotero.hook = echo
    with pytest.raises(PapertagError, match=r"Bad key \[key\]") as error:
        tag()
    changes = tag()
    shown = [caplog.text, *traceback.format_exception(error.value), str(changes.failed)]
    shown += [f"{request.path} {request.query}" for request in zotero.requests]
    shown += [path.read_text("latin-1") for path in Path().rglob("*") if path.is_file()]
    assert not any(key in text for key in (WEB_KEY, *zotero.local_keys) for text in shown)
    assert any(WEB_KEY in str(request.headers) for request in zotero.requests) == library.web


def test_a_wrong_key_is_named_and_a_redirect_is_not_followed(zotero, monkeypatch):
    zotero.hook = lambda request: (302, "", {"Location": f"{zotero.url}/elsewhere"})
    with pytest.raises(PapertagError, match="redirects are not followed"):
        list(papertag.read_zotero(WEB))
    assert len(zotero.requests) == 1
    zotero.hook = lambda request: None
    monkeypatch.setenv("ZOTERO_API_KEY", "mistyped")
    with pytest.raises(PapertagError, match=r"Invalid key. Check ZOTERO_API_KEY"):
        list(papertag.read_zotero(WEB))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyzotero.zotero", None)
    with pytest.raises(PapertagError, match=r"pip install \"papertag\[zotero\]\""):
        list(papertag.read_zotero())


def test_another_service_at_the_address_is_named(zotero):
    zotero.hook = lambda request: (200, {"status": "ok"}, {})
    with pytest.raises(PapertagError, match="not from Zotero's API"):
        list(papertag.read_zotero(WEB))
