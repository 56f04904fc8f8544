"""Who works at the same place, judging by affiliations and e-mail domains.

Both are reduced to keys that must be equal. A false conflict costs one reviewer among many and a
missed one costs a fair review, so keys leave out whatever people write in different ways.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from papertag.data.corpus import Paper
from papertag.data.identifiers import name_key
from papertag.reviewers import submissions as exports
from papertag.reviewers.people import Reviewer


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Anyone can have an address with these, under any top-level domain: yahoo.com, yahoo.co.jp.
_PUBLIC_PROVIDERS = _words(
    "gmail googlemail yahoo ymail rocketmail hotmail outlook live msn aol icloud proton protonmail "
    "gmx yandex zoho zohomail fastmail tutanota tuta posteo mail email inbox freemail rediffmail "
    "foxmail sina sohu aliyun naver daum hanmail"
)
_PUBLIC_DOMAINS = _words(
    "me.com mac.com pm.me hey.com duck.com pobox.com mailbox.org riseup.net disroot.org qq.com "
    "163.com 126.com 139.com 189.cn yeah.net tom.com kakao.com nate.com web.de t-online.de "
    "freenet.de arcor.de bluewin.ch orange.fr wanadoo.fr free.fr sfr.fr laposte.net libero.it "
    "virgilio.it alice.it tiscali.it ya.ru bk.ru list.ru rambler.ru ukr.net seznam.cz centrum.cz "
    "wp.pl o2.pl onet.pl interia.pl abv.bg sapo.pt uol.com.br bol.com.br terra.com.br xs4all.nl "
    "ziggo.nl telenet.be skynet.be btinternet.com sky.com comcast.net verizon.net att.net "
    "sbcglobal.net cox.net earthlink.net bigpond.com shaw.ca rogers.com "
    "acm.org ieee.org computer.org"  # societies that forward their members' mail
)
# Under a country's domain these are no institution's: ox.ac.uk, tsinghua.edu.cn.
_SECOND_LEVELS = _words("ac edu co com org or net ne gov go gob gouv gv mil re res ernet nhs sch")

_UNIVERSITY = "university"
_SPELLINGS = {
    "inst": "institute",
    "tech": "technology",
    "technical": "technology",
    "technische": "technology",
    "natl": "national",
    "centre": "center",
    "laboratory": "lab",
    "laboratories": "lab",
    "labs": "lab",
    "st": "saint",
}
_ABBREVIATIONS = {"uc": "university california", "tu": "technology university"}
_UNIVERSITY_WORD = re.compile(r"u|uni|univ|univer[sz]\w+|uniwersytet")
_LEFT_OUT = _words(
    "the of at in for and de del della degli di studi du des la le der zu fur van "
    "inc ltd llc gmbh corp corporation co company ag plc research"
)
_DEPARTMENT_WORDS = _words("department dept dep faculty division chair group section unit")
_DEPARTMENT_STARTS = ("school of ", "college of ", "graduate school ", "institute of ", "lab ")
_INSTITUTION_WORDS = _words("institute college hospital academy inc ltd llc gmbh corp corporation")
_GENERAL_WORDS = _words(
    "the park station state city district regional central general community teaching medical "
    "research children childrens s"
)
_NO_PLACE = _words(
    "none n a na no not null unknown anonymous independent unaffiliated affiliation affiliated "
    "applicable researcher scholar consultant freelance freelancer retired self employed private "
    "personal individual student phd professor home other tbd corresponding contact author "
    "university institute college school industry academia"
)
# These have campuses that count as institutions of their own. The campus follows a comma.
_SYSTEMS = frozenset(
    _words(name)
    for name in (
        *("university california", "university texas", "university illinois"),
        *("university wisconsin", "university massachusetts", "university maryland"),
        *("university colorado", "university north carolina", "state university new york"),
        *("california state university", "indian institute technology"),
    )
)
_BETWEEN_PLACES = re.compile(r"[;/|\n]")
_AND_ANOTHER_UNIVERSITY = re.compile(r"(?i) (?:and|&) (?=[^,]{0,60}univ)")
_BETWEEN_PARTS = re.compile(r"[,()]| [-\u2013] ")


def colleagues(
    submissions: Sequence[Paper], reviewers: Sequence[Reviewer]
) -> Iterator[tuple[int, int, str]]:
    """The row of a submission, the column of a reviewer who works with an author, and the cause."""
    by_domain: dict[str, list[int]] = defaultdict(list)
    by_place: dict[frozenset[str], list[int]] = defaultdict(list)
    for column, reviewer in enumerate(reviewers):
        for domain in _domains([reviewer.email or "", *reviewer.domains]):
            by_domain[domain].append(column)
        for place in place_keys(reviewer.affiliation or ""):
            by_place[place].append(column)
    for row, paper in enumerate(submissions):
        for affiliation in exports.author_affiliations(paper):
            for place in place_keys(affiliation):
                for column in by_place.get(place, ()):
                    yield row, column, f"shares the affiliation {affiliation!r} with an author"
        addresses = [*exports.author_addresses(paper), *exports.conflict_domains(paper)]
        for domain in _domains(addresses):
            for column in by_domain.get(domain, ()):
                yield row, column, f"shares the e-mail domain {domain} with an author"


def institution_domain(address: str) -> str | None:
    """The domain that an institution has registered, or None for a public mail provider.

    >>> institution_domain("ada@cs.ox.ac.uk"), institution_domain("ada@yahoo.co.uk")
    ('ox.ac.uk', None)
    """
    labels = address.rpartition("@")[2].casefold().strip(". ").split(".")
    if len(labels) < 2:
        return None
    length = 3 if len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVELS else 2
    domain = ".".join(labels[-length:])
    if len(labels) < length or labels[-length] in _PUBLIC_PROVIDERS or domain in _PUBLIC_DOMAINS:
        return None
    return domain


def _domains(addresses: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(institution_domain, addresses))))


@lru_cache(maxsize=2**16)
def place_keys(affiliation: str) -> tuple[frozenset[str], ...]:
    """The words that name each institution in an affiliation, without departments and towns.

    >>> place_keys("Dept. of Botany, Univ. of Oslo, Norway") == place_keys("Oslo University")
    True
    """
    keys: list[frozenset[str]] = []
    for place in _BETWEEN_PLACES.split(affiliation):
        parts = [part for part in _BETWEEN_PARTS.split(place) if _key(part)]
        keys += _institutions_among(parts)
    return tuple(key for key in dict.fromkeys(keys) if not key <= _NO_PLACE)


def _institutions_among(parts: list[str]) -> Iterator[frozenset[str]]:
    """The universities among the parts of one address.

    If there are none, the first part that is no department, and any that says it is an institution.
    """
    positions = [position for position, part in enumerate(parts) if _UNIVERSITY in _key(part)]
    if not positions:
        named = [
            position
            for position, part in enumerate(parts)
            if _key(part).isdisjoint(_DEPARTMENT_WORDS)
        ]
        # "School of Computing" is a department, but "College of Europe" may be all that there is.
        whole = [
            position
            for position in named
            if not name_key(parts[position]).startswith(_DEPARTMENT_STARTS)
        ]
        later = [position for position in whole[1:] if _names_an_institution(parts[position])]
        positions = (whole or named)[:1] + later
    for position in positions:
        key = _key(parts[position])
        if key in _SYSTEMS and position + 1 < len(parts):
            key |= _key(parts[position + 1])
        yield key
        halves = _AND_ANOTHER_UNIVERSITY.split(parts[position])
        if len(halves) > 1 and _UNIVERSITY in _key(halves[0]):
            yield from map(_key, halves)


def _names_an_institution(part: str) -> bool:
    """True of "Fen Institute", but of neither the town College Park nor any "General Hospital"."""
    words = set(name_key(part).split())
    return bool(words & _INSTITUTION_WORDS and words - _INSTITUTION_WORDS - _GENERAL_WORDS)


def _key(part: str) -> frozenset[str]:
    words = []
    for word in name_key(part.replace("-", " ").replace(".", ". ")).split():
        if _UNIVERSITY_WORD.fullmatch(word):
            words.append(_UNIVERSITY)
        elif word not in _LEFT_OUT and not word.isdigit():
            words += _ABBREVIATIONS.get(word, _SPELLINGS.get(word, word)).split()
    return frozenset(words)
