import pytest

from papertag import Paper, Reviewer, assign_reviewers, score_reviewers
from papertag.reviewers.institutions import colleagues


def are_colleagues(extra, **details):
    return bool(list(colleagues([Paper("s", extra=extra)], [Reviewer("r", **details)])))


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("University of Oslo", "Dept. of Botany, Oslo Univ., Norway", True),
        ("Universität Zürich", "university of zurich", True),
        ("TU Delft", "Delft University of Technology", True),
        ("UC Berkeley", "EECS, University of California, Berkeley, USA", True),
        ("Mill Research", "Mill Inc.", True),
        ("School of Computing, Slate Institute, Bern", "The Slate Institute", True),
        ("Fen Labs; Roof University", "Bog College / Fen Laboratories", True),
        ("Bog University and Roof University", "Roof University", True),
        ("University of California, Berkeley", "University of California, San Diego", False),
        ("Botany, Fen Institute, Oslo", "Fen Institute", True),
        ("Peat Ltd, College Park, MD", "Fen Labs, College Park, MD", False),
        ("Peat Clinic, General Hospital", "Fen Clinic, General Hospital", False),
        ("Peat Ltd, Mill College", "AI Lab, Mill College", True),
        ("Technical University of Munich", "University of Munich", False),
        ("Institute of Botany, Bog University", "Institute of Botany, Roof University", False),
        ("Department of Botany", "Department of Botany", False),
        ("Mill Inc., Oslo, Norway", "Fen Ltd, Oslo, Norway", False),
        ("Independent Researcher", "independent researcher", False),
        ("N/A", "n/a", False),
        ("-", "-", False),
    ],
)
def test_affiliations(first, second, is_same):
    assert are_colleagues({"Affiliations": first}, affiliation=second) == is_same
    assert are_colleagues({"Authors": f"Bo Lund ({second})*"}, affiliation=first) == is_same


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("cs.ox.ac.uk", "ENG.OX.AC.UK", True),
        ("mail.roof.edu.cn", "roof.edu.cn", True),
        ("student.bog.no", "bog.no", True),
        ("ox.ac.uk", "cam.ac.uk", False),
        ("roof.edu", "roof.com", False),
        *((domain, domain, False) for domain in ["gmail.com", "yahoo.co.jp", "vip.163.com"]),
        *((domain, domain, False) for domain in ["Outlook.de", "web.de", "acm.org", "mail.ru"]),
    ],
)
def test_domains(first, second, is_same):
    assert are_colleagues({"Author Emails": f"a@{first}*"}, email=f"b@{second}") == is_same
    assert are_colleagues({"Domains": f"x.org;{first}"}, domains=[second]) == is_same


def test_the_columns_about_reviewers_say_nothing_of_authors():
    assert not are_colleagues({"Reviewer Emails": "a@bog.no"}, email="b@bog.no")


def test_colleagues_are_marked_and_can_be_allowed():
    papers = [Paper("s", "Moss", authors=["Cai Wen"], extra={"email": "cai@bog.no"})]
    people = [Reviewer("a@bog.no", topics=["moss"]), Reviewer("b@fen.no", topics=["gears"])]
    scores = score_reviewers(papers, people, encoder="none")
    assert scores.conflicts == {("s", "a@bog.no"): "colleague"}
    assert list(assign_reviewers(scores, per_paper=1).reviewers["s"]) == ["b@fen.no"]
    allowed = assign_reviewers(scores, per_paper=1, allow_colleagues=True)
    assert list(allowed.reviewers["s"]) == ["a@bog.no"]
    assert score_reviewers(papers, people, encoder="none", allow_colleagues=True).conflicts == {}
