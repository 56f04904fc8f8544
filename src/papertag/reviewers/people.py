"""A reviewer, and finding the one whom a row of a table means."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from itertools import chain

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.errors import PapertagError, format_examples
from papertag.io.inputs import PapersLike, as_papers
from papertag.io.papers import cells as paper_cells
from papertag.reviewers.cells import Cells, full_name, plain_id

EMAIL = re.compile(r"(?<![\w.+'-])[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")

_LIST_SEPARATOR = re.compile(r"[,;|\n]| (?:and|&) |@.*@")
_NUMBERS = re.compile(r"\d+(?: *, *\d+)+")
_OPENALEX_AUTHOR = re.compile(r"(?i)(?:(?:https?://)?(?:api\.)?openalex\.org/(?:authors/)?)?(A\d+)")
# A name may be written with these letters spelt out, or without their accents.
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe", "æ": "ae"})
UNSTROKED = str.maketrans("øłđ\u0131", "oldi")


@dataclass(frozen=True, slots=True, init=False)
class Reviewer:
    """A reviewer, who is scored by their past papers and their topics.

    Args:
        id: What the scores call them. An ORCID, an address or an OpenReview id helps to find
            conflicts.
        name: Their name, which serves to find conflicts.
        papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
        topics: The topics or keywords that they know.
        email: Their address. By default it is the id, if that is one.
        affiliation: Where they work, with semicolons between several places.
        domains: More e-mail domains with which they have a conflict.
        orcid: Their ORCID, bare or as a URL. By default it is the id, if that is one.
        openalex: The ids of their author profiles in OpenAlex, such as "A5023888391".
        max_load: The most papers that they take. A lower general load holds for them too.

    >>> ada = papertag.Reviewer("ada", "Ada Byron", [{"title": "Notes on the analytical engine"}])
    >>> ada.papers[0].title
    'Notes on the analytical engine'
    >>> papertag.Reviewer("bo@roof.example", topics=["moss", "lichens"]).email
    'bo@roof.example'
    """

    id: str
    name: str | None = None
    papers: Sequence[Paper] = ()
    _: KW_ONLY
    topics: Sequence[str] = ()
    email: str | None = None
    affiliation: str | None = None
    domains: Sequence[str] = ()
    orcid: str | None = None
    openalex: Sequence[str] = ()
    max_load: int | None = None

    def __init__(
        self,
        id: str,
        name: str | None = None,
        papers: PapersLike = (),
        *,
        topics: Iterable[str] = (),
        email: str | None = None,
        affiliation: str | None = None,
        domains: Iterable[str] = (),
        orcid: str | None = None,
        openalex: Iterable[str] = (),
        max_load: int | None = None,
    ) -> None:
        is_ready = isinstance(papers, list | tuple) and all(isinstance(p, Paper) for p in papers)
        registered = identifiers.author(None, None, str(id))
        orcid_in_id = registered.id if registered else None
        values = {
            "id": id,
            "name": name,
            "papers": papers if is_ready else list(as_papers(papers)),
            "topics": _distinct(topics),
            "email": _parse_email(email) if email else (id if EMAIL.fullmatch(str(id)) else None),
            "affiliation": affiliation,
            "domains": _distinct(domains),
            "orcid": _parse_orcid(orcid) if orcid and orcid != orcid_in_id else orcid_in_id,
            "openalex": _distinct(map(_parse_openalex, _distinct(openalex))),
            "max_load": max_load,
        }
        for field, value in values.items():
            object.__setattr__(self, field, value)


class ReviewerLookup:
    """Finds a reviewer's id by the address, id or name that a table has for them."""

    def __init__(self, reviewers: Iterable[Reviewer] = ()) -> None:
        self._by_id: dict[str, Reviewer] = {}
        self._ids_by_key: dict[str, set[str]] = defaultdict(set)  # ids and addresses
        self._ids_by_name: dict[str, set[str]] = defaultdict(set)
        for reviewer in reviewers:
            self._by_id[reviewer.id] = reviewer
            for key in filter(None, (reviewer.id, reviewer.email, reviewer.orcid)):
                self._ids_by_key[loose_key(key)].add(reviewer.id)
            for key in _name_keys(reviewer.name or reviewer.id):
                self._ids_by_name[key].add(reviewer.id)

    def find(self, cells: Cells) -> str | None:
        """None for someone who is not on the committee. If several may be meant, it is an error."""
        written, name = cells.get("reviewer", ""), full_name(cells)
        address = address_in(cells)
        if address and written not in self._by_id:
            cells = cells | {"email": address}
        if by_address := self._find_by_key(cells.get("email", "")):
            for other in filter(None, (name, written)):
                self._check_agrees(by_address, cells["email"], other)
            return by_address
        if by_id := self._find_by_key(written):
            known_name = self._by_id[by_id].name
            if not (name and known_name) or share_a_word(name, known_name):
                return by_id
            # A system may number the same people otherwise in another of its tables.
            if not address:
                raise PapertagError(
                    f"the reviewer {written!r} is {name!r} here, but {known_name!r} on the "
                    "committee. If the two tables number people differently, delete this column"
                )
        name = name or written
        return _only(self._namesakes(name), name)

    def split(self, cells: Cells) -> list[Cells]:
        """A row for each person, if the row's cell for the reviewer lists several."""
        written, address = cells.get("reviewer") or cells.get("name", ""), cells.get("email", "")
        addresses = EMAIL.findall(address)
        if len(addresses) > 1 and (
            owner := self._only_owner(written or full_name(cells), addresses)
        ):
            return [{"reviewer": owner}]
        # Addresses are surer than names, unless some of the people have none beside them.
        if address and len(paper_cells.parts(written, "reviewer")) <= len(addresses):
            written = address
        if not _LIST_SEPARATOR.search(written) or self._is_one_person(written):
            return [cells]
        people: list[str] = []
        for part in filter(None, paper_cells.parts(written, "reviewer")):
            people += [part] if self._is_one_person(part) else people_in(part)
        is_list = len(people) > 1 or (people and not address and written.endswith((",", ";")))
        return [{"reviewer": person} for person in people] if is_list else [cells]

    def with_shared_names(self) -> list[str]:
        """The ids of those whose name is another reviewer's too."""
        groups = (sorted(ids) for ids in self._ids_by_name.values() if len(ids) > 1)
        return list(dict.fromkeys(chain.from_iterable(groups)))

    def _only_owner(self, name: str, addresses: list[str]) -> str | None:
        """The one reviewer with this name, if none of the addresses is another's."""
        if not self._is_one_person(name):
            return None
        known = self._namesakes(name)
        owners = known.union(*(self._ids_by_key.get(loose_key(found), ()) for found in addresses))
        return owners.pop() if known and len(owners) == 1 else None

    def _is_one_person(self, written: str) -> bool:
        """Only the committee shows that "Garcia Lopez, Maria Jose" is not two people."""
        author = identifiers.written_author(written)  # without a degree, such as ", PhD"
        name = (author and author.name) or written
        is_known_name = name.count(",") < 2 and bool(self._namesakes(written))
        return is_known_name or loose_key(written) in self._ids_by_key

    def _namesakes(self, name: str) -> set[str]:
        return {found for key in _name_keys(name) for found in self._ids_by_name.get(key, ())}

    def _check_agrees(self, reviewer: str, address: str, written: str) -> None:
        """Someone who edits a row may change one cell, and forget the address beside it."""
        # Numbers are not compared, since a system may number people otherwise in each table.
        meant = (
            self._ids_by_key.get(loose_key(written)) if "@" in written else self._namesakes(written)
        )
        if meant and reviewer not in meant:
            owner = self._by_id[reviewer].name or reviewer
            raise PapertagError(
                f"this row names {written!r}, but {address!r} is the address of {owner!r}. "
                "Correct one of them"
            )

    def _find_by_key(self, written: str) -> str | None:
        if written in self._by_id:
            return written
        alike = self._ids_by_key.get(loose_key(written), set())
        return _only(
            {found for found in alike if id_key(found) == id_key(written)} or alike, written
        )


class SubmissionLookup:
    """Finds a submission's id by what a table has for it."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids_by_key: dict[str, list[str]] = defaultdict(list)
        for submission in ids:
            self._ids_by_key[loose_key(submission)].append(submission)

    def find(self, written: str) -> str | None:
        """None for an unknown one. If several may be meant, it is an error."""
        alike = self._ids_by_key.get(loose_key(written), [])
        if written in alike:
            return written
        ids = [found for found in alike if id_key(found) == id_key(written)] or alike
        if len(ids) > 1:
            raise PapertagError(
                f"{written!r} may be any of the submissions {format_examples(sorted(ids))}. "
                "Write the id exactly"
            )
        return next(iter(ids), None)


def address_in(cells: Cells) -> str | None:
    """A row's one address, which may be written as "Ada <ada@mill.example>"."""
    written = cells.get("email") or cells.get("reviewer", "")
    return _parse_email(written) if EMAIL.search(written) else None


def written_name(written: str) -> str | None:
    """The name in a cell that may hold an id, a name, an address, or a name with an address."""
    name = EMAIL.sub("", written).replace("mailto:", "").strip(' <>()",;')
    return name if " " in name or "," in name else None


def people_in(cell: str) -> list[str]:
    """The names, addresses or numbers in a list. "Byron, Ada" is one name."""
    people: list[str] = []
    for part in filter(None, paper_cells.parts(cell, "reviewer")):
        addresses = EMAIL.findall(part)
        if _NUMBERS.fullmatch(part):
            people += re.findall(r"\d+", part)
        elif addresses:
            # A name that stands by itself, with no address, is one more person.
            pieces = paper_cells.split_at_commas(re.sub(" (?:and|&) ", ", ", part))
            people += [*addresses, *(name for name in pieces if " " in name and "@" not in name)]
        else:
            people += filter(None, paper_cells.author_names(part))
    return people


def written_reviewer(cells: Cells) -> str:
    """What a row calls its reviewer: an id, or else an address, or else a name."""
    return plain_id(cells.get("reviewer", "")) or cells.get("email") or full_name(cells)


def id_key(written_id: str) -> str:
    """An id without the differences that typing makes. "007" and "7" may be two ids."""
    return plain_id(unicodedata.normalize("NFKC", str(written_id))).casefold().rstrip(".")


def loose_key(written_id: str) -> str:
    """As `id_key`, but also without the leading zeros that a spreadsheet drops."""
    key = id_key(written_id)
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def topic_key(topic: str) -> str:
    """A topic without the differences of letter case, of spaces, and of how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", topic).casefold().split())


def spellings(name: str) -> list[str]:
    """For "Müller", first "muller" and then "mueller"."""
    lower = unicodedata.normalize("NFC", name).lower()
    return [identifiers.name_key(lower.translate(table)) for table in (UNSTROKED, _SPELT_OUT)]


def share_a_word(name: str, other: str) -> bool:
    """Two names that do not are surely different people's, unless their scripts differ."""
    words, other_words = (" ".join(spellings(text.replace("-", " "))) for text in (name, other))
    return not set(words.split()).isdisjoint(other_words.split())


def check_distinct(ids: Sequence[str], noun: str) -> None:
    if repeated := [key for key, times in Counter(ids).items() if times > 1]:
        raise PapertagError(
            f"each {noun} needs an id of its own, but some share {format_examples(repeated)}"
        )


def _only(ids: set[str], written: str) -> str | None:
    if len(ids) > 1:
        raise PapertagError(
            f"{written!r} may be any of the reviewers {format_examples(sorted(ids))}. "
            "Write the id or the address"
        )
    return next(iter(ids), None)


@lru_cache(maxsize=2**16)
def _name_keys(name: str) -> list[str]:
    """The same for "Dr Ada Byron" and "BYRON, Ada". An id or an address has none."""
    is_id = "@" in name or any(map(str.isdigit, name))
    author = None if is_id else identifiers.written_author(name)
    if not (author and author.name):
        return []
    forms = [*spellings(author.name), *spellings(author.name.replace("-", " "))]
    return [" ".join(sorted(form.split())) for form in forms]


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    """Each once, whatever its letter case. A lone string is one text."""
    by_key: dict[str, str] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        by_key.setdefault(topic_key(text), text.strip())
    return tuple(filter(None, by_key.values()))


def _parse_email(written: str) -> str:
    addresses = EMAIL.findall(written)
    if len(addresses) != 1:
        raise PapertagError(f"expected one e-mail address, not {written!r}")
    return str(addresses[0])


def _parse_orcid(written: str) -> str:
    """The last digit is a checksum (ISO 7064), which catches most slips of typing."""
    if author := identifiers.author(None, None, written.replace(" ", "")):
        digits, last = author.id[:-1].replace("-", ""), author.id[-1]
        total = 0
        for digit in digits:
            total = (total + int(digit)) * 2
        if "0123456789X"[(12 - total % 11) % 11] == last:
            return author.id
    raise PapertagError(f"{written!r} is not a valid ORCID. Correct it, or leave it out")


def _parse_openalex(written: str) -> str:
    if match := _OPENALEX_AUTHOR.fullmatch(written):
        return match[1].upper()
    raise PapertagError(f"{written!r} is not the id of an author in OpenAlex, such as A5023888391")
