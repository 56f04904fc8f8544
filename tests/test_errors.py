import copy
import logging
import pickle
import sys
from itertools import count
from types import MappingProxyType

import pytest

from papertag.cluster.runner import JobError
from papertag.errors import (
    InputError,
    MissingExtraError,
    Option,
    PapertagError,
    format_count,
    format_examples,
    format_log_record,
    format_message,
)


def shouted(option):
    return option.name.upper()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "`name`"),
        (True, "name=True"),
        (False, "name=False"),
        (0, "name=0"),
        ((1981, 2020), "name=(1981, 2020)"),
        ('é "x"', r'name="é \"x\""'),
        (["a", 1], 'name=["a", 1]'),
        ({"on": True, "of": ["a", None]}, 'name={"on": True, "of": ["a", None]}'),
        (MappingProxyType({"title": "TI"}), 'name={"title": "TI"}'),
    ],
)
def test_an_option_is_worded_as_a_python_argument(value, text):
    assert str(Option("name", value)) == text


def test_each_edge_words_the_options_of_a_message():
    error = PapertagError("give ", Option("top", 5), " or ", Option("min_score"))
    assert str(error) == "give top=5 or `min_score`"
    assert format_message(error.message, shouted) == "give TOP or MIN_SCORE"
    assert error.options == [Option("top", 5), Option("min_score")]
    assert isinstance(error, ValueError)


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ({}, "a.ris: bad"),
        ({"line": 3}, "a.ris, line 3: bad"),
        ({"record": 2}, "a.ris, record 2: bad"),
        ({"line": 3, "record": 2}, "a.ris, line 3, record 2: bad"),
    ],
)
def test_an_input_error_names_its_place(place, text):
    assert str(InputError("a.ris", "bad", **place)) == text


def test_an_input_error_keeps_the_options_of_its_cause():
    error = InputError("a.ris", ("try ", Option("encoding")))
    assert (error.cause, error.options) == (("try ", Option("encoding")), [Option("encoding")])


@pytest.mark.parametrize(
    ("python", "typed"), [("/env/python", "/env/python"), ("/my env/python", '"/my env/python"')]
)
def test_a_missing_extra_gives_its_install_command(monkeypatch, python, typed):
    monkeypatch.setattr(sys, "executable", python)
    error = MissingExtraError(Option("cluster"), "cluster")
    assert format_message(error.message, shouted).startswith("CLUSTER needs the 'cluster' extra.")
    assert str(error).endswith(f'Run: {typed} -m pip install "papertag[cluster]"')


class ErrorWithOtherArguments(PapertagError):
    def __init__(self, *, papers):
        self.papers = papers
        super().__init__(f"{len(papers)} papers")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))])
@pytest.mark.parametrize(
    "error",
    [
        PapertagError("pass ", Option("columns", {"title": "TI"})),
        InputError("a.ris", ("try ", Option("encoding")), line=3, record=2),
        MissingExtraError("Serving", "serve"),
        JobError("the model was replaced"),
        ErrorWithOtherArguments(papers=["1", "2"]),
    ],
)
def test_an_error_comes_back_whole_from_a_worker(error, duplicate):
    returned = duplicate(error)
    assert type(returned) is type(error)
    assert (str(returned), returned.args, vars(returned)) == (str(error), error.args, vars(error))


@pytest.mark.parametrize(
    ("template", "arguments", "text"),
    [
        ("100% plain", (), "100% plain"),
        ("%d bad. Pass %s", (2, Option("skip_bad", True)), "2 bad. Pass SKIP_BAD"),
        ("Failed: %s", (PapertagError("see ", Option("labels")),), "Failed: see LABELS"),
        ("%(papers)d papers", ({"papers": 2},), "2 papers"),
    ],
)
def test_the_options_of_a_log_record_are_worded(template, arguments, text):
    record = logging.LogRecord("papertag", logging.INFO, "", 0, template, arguments, None)
    assert format_log_record(record, shouted) == text
    assert format_log_record(record) == record.getMessage()


def test_examples_are_cut_short():
    assert format_examples("abc") == "'a', 'b', 'c'"
    assert format_examples(count(), limit=2) == "0, 1, ..."
    assert format_examples([]) == ""


def test_counts_agree_with_their_noun():
    texts = [format_count(number, "paper") for number in (0, 1, 1200)]
    assert texts == ["0 papers", "1 paper", "1,200 papers"]
