"""Downloading a published vocabulary into the user's cache.

A download is read from start to end before it is kept. So the cache never holds a file that was
cut short, or the page that a proxy or a server sent in its place.
"""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from papertag import progress
from papertag.errors import InputError, PapertagError
from papertag.io import formats, signatures
from papertag.io.services import openalex as openalex_api
from papertag.io.services.client import TIMEOUT, Client, Reply
from papertag.io.source import InputFile, ReadOptions, open_source
from papertag.io.tables import delimited
from papertag.io.vocabularies import openalex, table
from papertag.io.vocabularies.published import MESH, OPENALEX_TOPICS, PublishedVocabulary
from papertag.storage import scratch
from papertag.storage.atomic import replacing

log = logging.getLogger(__name__)

MIRROR_VARIABLE = "PAPERTAG_VOCABULARY_MIRROR"
MAX_SIZE = 1_000_000_000  # bytes. MeSH has about 300 MB, if a server unpacks it on the way.

_MAX_TOPICS = 100_000
_ORIGIN = re.compile(r"https://[^/]+")


class _NotThereError(PapertagError):
    """The server answered, but not with the vocabulary."""


def download(vocabulary: PublishedVocabulary) -> Path:
    """Put a vocabulary into its folder in the cache, and return the file."""
    log.info("Downloading %s into %s. This happens only once.", vocabulary.name, vocabulary.folder)
    try:
        vocabulary.folder.mkdir(parents=True, exist_ok=True)
        with scratch.temporary_folder() as folder:
            file = _fetch(vocabulary, folder)
            target = vocabulary.folder / file.name
            with replacing(target) as kept:
                kept.writelines(scratch.read_blocks(file))
    except (PapertagError, OSError, httpx.HTTPError, httpx.InvalidURL) as error:
        address = vocabulary.address.format(year=date.today().year)
        raise PapertagError(
            f"could not download {vocabulary.name}: {str(error) or type(error).__name__}\n"
            f"You can download it yourself from {address}\n"
            f"Then put the file into the folder {vocabulary.folder}, or give its path in place of "
            f"the name {vocabulary.name}"
        ) from error
    return target


def _fetch(vocabulary: PublishedVocabulary, folder: Path) -> Path:
    """Save the vocabulary in `folder`, and check it."""
    if vocabulary is OPENALEX_TOPICS:
        return _fetch_topics(folder)
    if vocabulary is MESH:
        return _fetch_mesh(folder)
    return _fetch_file(vocabulary.address, folder, signatures.is_rdf_xml)


def _fetch_mesh(folder: Path) -> Path:
    """NLM's address names the current release, which may come late in the year before its own."""
    year = date.today().year
    errors = {}
    for release in (year + 1, year, year - 1):
        try:
            return _fetch_file(MESH.address.format(year=release), folder, signatures.is_mesh_xml)
        except _NotThereError as error:
            errors[release] = error
    raise errors[year]


def _fetch_file(address: str, folder: Path, signature: Callable[[InputFile], bool]) -> Path:
    url = _mirrored(address)
    file = folder / address.rpartition("/")[2]
    headers = {"User-Agent": "papertag"}
    with httpx.stream("GET", url, headers=headers, timeout=TIMEOUT, follow_redirects=True) as reply:
        if reply.status_code != 200:
            error = _NotThereError if reply.is_client_error else PapertagError
            raise error(f"{url} answered with status {reply.status_code}")
        _save(reply, file)
    _check(file, url, signature)
    return file


def _save(reply: httpx.Response, file: Path) -> None:
    length = reply.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() else None
    with progress.task(f"Downloading {file.name}", total) as advance, file.open("wb") as output:
        for block in reply.iter_bytes():
            advance(output.write(block))
            if output.tell() > MAX_SIZE:
                raise PapertagError(f"the file is larger than the limit of {MAX_SIZE:,} bytes")


def _check(file: Path, url: str, signature: Callable[[InputFile], bool]) -> None:
    try:
        with open_source(file, ReadOptions()) as source:
            if not signature(source):
                raise _NotThereError(f"{url} sent something else, such as a web page")
            labels = sum(1 for _ in formats.read_source("labels", source))
    except InputError as error:
        raise PapertagError(f"the file from {url} cannot be read: ", *error.cause) from error
    if not labels:
        raise PapertagError(f"the file from {url} has no labels")


def _mirrored(address: str) -> str:
    """A mirror takes the place of every publisher's host, and has the same paths."""
    mirror = os.environ.get(MIRROR_VARIABLE, "").rstrip("/")
    return _ORIGIN.sub(lambda _: mirror, address, count=1) if mirror else address


# OpenAlex's topics


def _fetch_topics(folder: Path) -> Path:
    """The API's list, saved as the table that OpenAlex publishes too."""
    with closing(_TopicClient()) as client:
        rows = list(map(openalex.topic_row, client.topics()))
    file = folder / "topics.csv"
    file.write_bytes(b"".join(delimited.encode([openalex.TOPIC_HEADINGS, *rows], ",")))
    _check(file, str(client.base_url), table.has_header)
    return file


class _TopicClient(Client):
    attempts = 3  # so that someone who is offline hears of it soon

    def __init__(self) -> None:
        super().__init__(
            "OpenAlex", _mirrored(openalex_api.BASE_URL), "OPENALEX_API_KEY", per_second=10
        )

    def topics(self) -> Iterator[dict[str, Any]]:
        headers = openalex_api.authorization(self.key)
        parse = partial(openalex_api.parse_page, kind="topics")
        cursor: str | None = openalex_api.FIRST_PAGE
        received = total = 0
        with progress.task("Downloading topics") as advance:
            while cursor and received <= min(total, _MAX_TOPICS):
                params = {"per_page": 100, "cursor": cursor}
                page = self.request("GET", "topics", parse, params=params, headers=headers)
                records, total, cursor = page
                received += len(records)
                advance(len(records))
                yield from records
        if received != total:
            raise PapertagError(f"OpenAlex counts {total:,} topics, but sent {received:,}")

    def error_for(self, reply: Reply) -> Exception:
        if 300 <= reply.status < 400 or reply.status == 404:  # the client's advice does not apply
            return PapertagError(f"OpenAlex answered with status {reply.status}")
        return super().error_for(reply)
