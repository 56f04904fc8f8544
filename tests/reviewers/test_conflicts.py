import pytest

from papertag import Entity, Paper, Reviewer
from papertag.data import identifiers
from papertag.reviewers.conflicts import find_conflicts

ORCID, OTHER = "0000-0002-1825-0097", "0000-0001-5109-3700"


def named(name):
    return Entity(name, name)


def causes(authors, reviewers, years=3, title=None):
    found = find_conflicts([Paper("s", title, year=2025, authors=authors)], reviewers, years)
    return {reviewer: finding.cause for (_, reviewer), finding in found.items()}


@pytest.mark.parametrize(
    ("author", "reviewer", "is_same"),
    [
        (named("Müller, Jürgen"), Reviewer("r", "Jurgen Muller"), True),
        (named("Li JY"), Reviewer("r", "Jun Li"), True),
        (named("J.-Y. Li"), Reviewer("r", "Jun Li"), True),
        (named("Jie Li"), Reviewer("r", "Jun Li"), False),
        (identifiers.written_author("Jie Li"), Reviewer("li j", "Jun Li"), False),
        (named("Ada Byron"), Reviewer("~Ada_Byron1"), True),
        (Entity("~Ada_Byron1"), Reviewer("r", "A. Byron"), True),
        (Entity("Ada@example.org", "Ada King"), Reviewer("ada@example.org", "Ada Byron"), True),
        (Entity(ORCID, "Ada King"), Reviewer(f"https://orcid.org/{ORCID}", "Ada Byron"), True),
        (Entity(ORCID, "Jun Li"), Reviewer(OTHER, "Jun Li"), False),
        (named("Ada Byron"), Reviewer("r", "Prof. Dr. Ada Byron"), True),
        (named("Ada Byron"), Reviewer("r", "Ada Byron, Ph.D."), True),
        (identifiers.written_author("Byron, Dr Ada"), Reviewer("r", "Ada Byron PhD"), True),
        (named("Ada Byron"), Reviewer("r", "Asst. Prof. Ada Byron"), True),
        (named("Ada Byron"), Reviewer("r", "Mx Ada Byron"), True),
        (named("Ada Byron"), Reviewer("r", "Dr.-Ing Ada Byron"), True),
        (named("Byron DR"), Reviewer("r", "Drew Byron"), True),
        (named("Dr. Ada Byron"), Reviewer("r", "Dr. Tom Byron"), False),
        (named("Juergen Mueller"), Reviewer("r", "Jürgen Müller"), True),
        (named("Lukasz Soren"), Reviewer("r", "Łukasz Søren"), True),
        (named("Li Jun"), Reviewer("r", "Jun Li"), True),
        (named("Garcia Lopez, Maria"), Reviewer("r", "Maria Garcia-Lopez"), True),
        (named("Maria Garcia Lopez"), Reviewer("r", "Maria Garcia"), True),
        (named("Garcia Lopez, Maria"), Reviewer("r", "Garcia Perez, Maria"), False),
        (named("Jun Yi Li"), Reviewer("r", "Jun Yi Wang"), False),
        (named("Jan van Dam"), Reviewer("r", "Dam, Jan van"), True),
        (named("Jan van Dam"), Reviewer("r", "Jan van Berg"), False),
        (named("Ada Byron (Engine Works, Dept. 2)*"), Reviewer("r", "Ada Byron"), True),
        (named("李军"), Reviewer("r", "李军"), True),
        (named("李军"), Reviewer("r", "李杰"), False),
        (Entity("a1"), Reviewer("a2"), False),
    ],
)
def test_who_may_be_an_author(author, reviewer, is_same):
    assert bool(causes([author], [reviewer])) == is_same


def test_coauthorship_lapses():
    people = [
        Reviewer(str(year), None, [Paper("p", title, year=year, authors=[named("Byron, Ada")])])
        for title, year in {"Looms": 2021, "Engines": 2022, "Cards": None}.items()
    ]
    assert causes([named("Ada Byron")], people) == {
        "2022": "wrote 'Engines' (2022) with its author Ada Byron",
        "None": "wrote 'Cards' (no year) with its author Ada Byron",
    }
    assert not causes([named("Ada Byron")], people, years=0)


def test_coauthors_are_found_from_either_side_and_from_a_shared_paper():
    shared = Paper("p", "Notes on the analytical engine", year=2024)
    people = [
        Reviewer("ada", "Ada Byron", [shared, Paper("q", authors=[named("Mary Somerville")])]),
        Reviewer("charles", None, [shared]),
        Reviewer("mary", "Mary Somerville"),
        Reviewer("stranger", "Isaac Newton", [Paper("p", "Optics")]),
    ]
    found = causes([named("Ada Byron")], people)
    assert list(found) == ["ada", "charles", "mary"]
    assert found["ada"] == "may be its author Ada Byron"
    assert causes([], people, title="Notes on the Analytical Engine.") == dict.fromkeys(
        ["ada", "charles"], "has it among their own papers"
    )


def test_a_stock_title_makes_no_coauthors():
    people = [Reviewer(name, name, [Paper(name, "Preface")]) for name in ("Ada Byron", "Bo Lund")]
    assert list(causes([named("Ada Byron")], people)) == ["Ada Byron"]


def test_a_reviewer_is_known_by_an_authors_address():
    extra = {
        "Author Emails": "Ada@example.org*; bo@example.org",
        "Reviewer Emails": "c@example.org",
    }
    people = [Reviewer("ada@example.org"), Reviewer("c@example.org")]
    people.append(Reviewer("7", "Bo Lund", email="BO@example.org"))
    found = find_conflicts([Paper("s", extra=extra)], people, 3, allow_colleagues=True)
    assert list(found) == [("s", "ada@example.org"), ("s", "7")]


def test_another_submission_makes_coauthors():
    ada, mary = named("Ada Byron"), named("Mary Somerville")
    papers = [Paper("alone", authors=[ada]), Paper("joint", authors=[ada, mary])]
    found = find_conflicts(papers, [Reviewer("mary", mary.name)], 3)
    assert [submission for submission, _ in found] == ["alone", "joint"]
