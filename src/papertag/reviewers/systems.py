"""An assignment as the files that EasyChair, CMT and HotCRP import."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lxml import etree

from papertag.errors import PapertagError, format_examples
from papertag.io.tables import delimited
from papertag.reviewers.people import Reviewer

log = logging.getLogger(__name__)

Reviews = Mapping[str, Sequence[Reviewer]]  # by submission


class System(NamedTuple):
    name: str
    extensions: tuple[str, ...]
    check_reviewers: Callable[[Reviews, str], None]  # takes the system's name too
    encode: Callable[[Reviews], Iterable[bytes]]


def check_import(reviews: Reviews, system: System) -> None:
    """Raise an error if the system could not know an assigned submission or reviewer."""
    if others := [key for key, people in reviews.items() if people and not key.isdecimal()]:
        raise PapertagError(
            f"{system.name} knows submissions by their numbers, but some have the ids "
            f"{format_examples(others)}. Give the submissions as it exports them"
        )
    system.check_reviewers(reviews, system.name)


def encode_import(reviews: Reviews, system: System) -> list[bytes]:
    """The whole file, without the submissions that need no reviews."""
    check_import(reviews, system)
    return list(system.encode({key: people for key, people in reviews.items() if people}))


def _easychair(reviews: Reviews) -> Iterator[bytes]:
    """The reviewer's number and then the submission's, with no header."""
    log.info("The reviewers' ids must be EasyChair's own, as in its reviewer.csv.")
    rows = ([person.id, submission] for submission in reviews for person in reviews[submission])
    return delimited.encode(rows, ",")


def _cmt(reviews: Reviews) -> Iterator[bytes]:
    root = etree.Element("assignments")
    for submission, people in reviews.items():
        element = etree.SubElement(root, "submission", submissionId=submission)
        for person in people:
            etree.SubElement(element, "user", email=person.email or "")
    yield etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)


def _hotcrp(reviews: Reviews) -> Iterator[bytes]:
    rows = [["paper", "action", "email"]]
    for submission, people in reviews.items():
        rows += ([submission, "primary", person.email or ""] for person in people)
    return delimited.encode(rows, ",")


def _check_numbers(reviews: Reviews, system_name: str) -> None:
    if others := [person.id for person in _assigned(reviews) if not person.id.isdecimal()]:
        raise PapertagError(
            f"{system_name} knows reviewers by their numbers, but some have the ids "
            f"{format_examples(others)}. Give its reviewer.csv as the committee"
        )


def _check_addresses(reviews: Reviews, system_name: str) -> None:
    if others := [person.id for person in _assigned(reviews) if not person.email]:
        raise PapertagError(
            f"{system_name} knows reviewers by their e-mail addresses, but the committee has none "
            f"for {format_examples(others)}"
        )


def _assigned(reviews: Reviews) -> Iterable[Reviewer]:
    return {person.id: person for people in reviews.values() for person in people}.values()


SYSTEMS = {
    "easychair": System("EasyChair", (".csv",), _check_numbers, _easychair),
    "cmt": System("CMT", (".xml",), _check_addresses, _cmt),
    "hotcrp": System("HotCRP", (".csv",), _check_addresses, _hotcrp),
}
