"""SKOS thesauri, in Turtle, N-Triples or RDF/XML."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pyoxigraph import Literal, Quad, Triple

from papertag.core.vocabulary import Label
from papertag.formats.source import Source
from papertag.formats.vocabularies import languages, rdf

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_PHYSH = "https://physh.org/rdf/2018/01/01/core#"

_ROLES = {
    f"{_RDF}type": "type",
    f"{_RDFS}subClassOf": "superclass",
    f"{_SKOS}prefLabel": "name",
    f"{_SKOS_XL}prefLabel": "name",
    f"{_RDFS}label": "other name",
    f"{_SKOS}altLabel": "synonym",
    f"{_SKOS_XL}altLabel": "synonym",
    f"{_SKOS}hiddenLabel": "synonym",
    f"{_SKOS_XL}hiddenLabel": "synonym",
    f"{_SKOS}definition": "definition",
    f"{_SKOS}scopeNote": "note",
    f"{_SKOS_XL}literalForm": "wording",
    f"{_RDF}value": "wording",
    f"{_SKOS}broader": "parent",
    f"{_SKOS}narrower": "child",
    "http://www.w3.org/2002/07/owl#deprecated": "retired",
    # PhySH joins its branches to its facets, and retires concepts, in words of its own.
    f"{_PHYSH}inFacet": "parent",
    f"{_PHYSH}deprecated": "retired",
    f"{_PHYSH}excludeFromIndexing": "retired",
}
_MARKUP = re.compile(r"<[^<>]*>")

# A language code ("" if untagged) and a text, or None and another resource.
Value = tuple[str | None, str]
Text = tuple[str, str]


def read_labels(source: Source) -> Iterator[Label]:
    graph = _Graph(rdf.statements(source))
    concepts = graph.concepts()
    if not concepts:
        raise source.error("this RDF has no resource of the type skos:Concept")
    order = languages.ranked(
        code for concept in concepts for code, _ in graph.names(concept) if code
    )
    # Untagged text belongs to the main language, so it goes before the other ones.
    ranks = {code: rank for rank, code in enumerate([*order[:1], "", *order[1:]])}
    for concept in concepts:
        yield _label(graph, concept, ranks, source.options.language)


class _Graph:
    """The statements that matter. They come in any order, so all are read first."""

    def __init__(self, statements: Iterable[Quad]) -> None:
        self._values: dict[str, dict[str, list[Value]]] = defaultdict(dict)
        for statement in statements:
            role = _ROLES.get(statement.predicate.value)
            if not role:
                continue
            subject, target = statement.subject, statement.object
            if isinstance(subject, Triple) or isinstance(target, Triple):
                continue
            key, text, code = subject.value, target.value, None
            if role == "child":
                role, key, text = "parent", text, key
            elif isinstance(target, Literal):
                is_markup = "<" in text and target.datatype.value.startswith(
                    (f"{_RDF}XMLLiteral", f"{_RDF}HTML")
                )
                text = " ".join((_MARKUP.sub("", text) if is_markup else text).split())
                code = target.language or ""
            self._values[role].setdefault(key, []).append((code, text))

    def concepts(self) -> list[str]:
        """Resources typed as concepts. Where none is, those with a name and no type at all."""
        concept = f"{_SKOS}Concept"
        kinds = {concept, *self._having("superclass", {concept})}
        return self._having("type", kinds) or [
            key for key in self._values["name"] if key not in self._values["type"]
        ]

    def values(self, key: str, role: str) -> list[str]:
        return [text for _, text in self._values[role].get(key, ())]

    def names(self, key: str) -> list[Text]:
        return self.texts(key, "name") or self.texts(key, "other name")

    def texts(self, key: str, role: str) -> list[Text]:
        """Literals, whether given directly or through a resource, as in SKOS-XL."""
        texts = []
        for value in self._values[role].get(key, ()):
            wordings = self._values["wording"].get(value[1], ()) if value[0] is None else (value,)
            texts += [(code, text) for code, text in wordings if code is not None and text]
        return texts

    def _having(self, role: str, wanted: set[str]) -> list[str]:
        return [key for key in self._values[role] if not wanted.isdisjoint(self.values(key, role))]


def _label(graph: _Graph, concept: str, ranks: dict[str, int], language: str | None) -> Label:
    """Values are sorted, so that every spelling of one graph gives the same label."""
    preferred = graph.names(concept)
    names = _by_language(preferred, ranks)
    name = next(iter(names.values()), "")
    names.pop("", None)
    synonyms = {text for _, text in preferred + graph.texts(concept, "synonym")}
    notes = _by_language(graph.texts(concept, "definition") or graph.texts(concept, "note"), ranks)
    return Label(
        concept,
        name,
        names=names,
        synonyms=sorted(synonyms - {name, *names.values()}),
        description=(language and languages.pick(notes, language))
        or next(iter(notes.values()), None),
        parents=sorted(set(graph.values(concept, "parent"))),
        retired=any(flag.lower() in ("true", "1") for flag in graph.values(concept, "retired")),
    )


def _by_language(texts: list[Text], ranks: dict[str, int]) -> dict[str, str]:
    """One text for each language, the best language first."""
    if len(texts) < 2:
        return dict(texts)
    chosen: dict[str, str] = {}
    for code, text in sorted(texts, key=lambda pair: (ranks.get(pair[0], len(ranks)), pair)):
        chosen.setdefault(code, text)
    return chosen
