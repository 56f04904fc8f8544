import pytest

from papertag import PapertagError, Reviewer, read_reviewers

ADA = "ada@mill.example"
PC = f"Name,E-mail\nAda Byron,{ADA}\nBo Lund,bo@roof.example\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"31,Ada Byron,{ADA},PC member\n", Reviewer("31", "Ada Byron", [], email=ADA)),
        (
            "#,person #,first name,last name,email,country,affiliation,Web page,role\n"
            f"31,5,Ada,Byron,{ADA},Norway,Mill College,,PC member\n",
            Reviewer("31", "Ada Byron", [], email=ADA, affiliation="Mill College"),
        ),
        (
            "First Name\tMiddle Initial (optional)\tLast Name\tEmail\tOrganization\t"
            "Primary Subject Area\tSecondary Subject Areas\tAssigned\n"
            f"Ada\tK\tByron\t{ADA}\tMill\tPlants -> Moss, ferns\tGears; Steam\t0\n",
            Reviewer(
                *(ADA, "Ada Byron", []),
                affiliation="Mill",
                topics=["Plants -> Moss, ferns", "Gears", "Steam"],
            ),
        ),
        (
            "first,last,email,affiliation,roles,topic: Moss,topic: Gears,topic: Steam\n"
            f"Ada,Byron,{ADA},None,pc,2,-1,\n",
            Reviewer(ADA, "Ada Byron", [], topics=["Moss"]),
        ),
        (
            "Our committee\n\nTitle;Name;Mail;Expertise;Max;ORCID;Conflict domains\n"
            f"Prof;Ada Byron;Ada <{ADA}>;moss, gears;2;orcid.org/0000-0002-1825-0097;a.org b.org\n",
            Reviewer(
                *(ADA, "Ada Byron", []),
                topics=["moss", "gears"],
                max_load=2,
                orcid="0000-0002-1825-0097",
                domains=["a.org", "b.org"],
            ),
        ),
    ],
    ids=["easychair", "easychair's data", "cmt", "hotcrp", "by hand"],
)
def test_the_committee_of_each_system(text, expected, saved):
    assert read_reviewers(saved(text)) == [expected]


def test_one_table_may_hold_the_reviewers_with_their_papers(saved):
    text = (
        "Reviewer,ID,Title,Year,Authors,Keywords\n"
        'Ada Byron,1,Gears,2024,Ada Byron and Bo Lund,"brass, oil"\n'
        "Bo Lund,1,Gears,2024,,\nada byron,2,Steam,,,\n"
    )
    ada, bo = read_reviewers(saved(text))
    assert [paper.title for paper in ada.papers] == ["Gears", "Steam"]
    assert (ada.id, ada.topics, len(bo.papers)) == ("Ada Byron", (), 1)
    gears = ada.papers[0]
    assert (gears.year, gears.authors[1].name, gears.keywords) == (
        2024,
        "Bo Lund",
        ["brass", "oil"],
    )


def test_profiles_add_to_the_committee_and_never_to_its_size(saved, caplog):
    committee = saved(f"31,Ada Byron,{ADA},PC member\n32,Bo Lund,bo@roof.example,chair\n")
    profiles = [
        saved('31,"Moss, ferns"\n31,Gears\n', "reviewer_topic.csv"),
        # This table numbers its people otherwise.
        saved(f"#,name,email,affiliation\n32,A. Byron,{ADA.upper()},Mill\n9,Cai Wen,,Fen\n", "b"),
        saved("name,email\nBo Lund,bo@bog.example\n", "c"),
        saved('{"id": "bo@roof.example", "papers": [{"title": "Slate"}]}\n', "d"),
    ]
    ada, bo = read_reviewers(committee, profiles=profiles)
    assert (ada.topics, ada.affiliation, ada.papers) == (("Moss, ferns", "Gears"), "Mill", [])
    assert (bo.email, bo.domains, bo.papers[0].title) == (
        "bo@roof.example",
        ("bog.example",),
        "Slate",
    )
    assert "1 reviewer not on the committee: 'Cai Wen'" in caplog.text
    assert "whatever the role: PC member (1), chair (1)" in caplog.text
    with pytest.raises(PapertagError, match=r"nobody in it is on the committee. It has '77'"):
        read_reviewers(committee, profiles=saved("77,Moss\n", "e"))


def test_the_authors_in_a_workbook_are_not_the_committee(workbook, saved):
    names = ["first name", "last name", "email"]
    sheets = {
        "Sheet1": [["submission #", *names], [1, "Cai", "Wen", "cai@fen.example"]],
        "Sheet2": [["#", *names], [31, "Ada", "Byron", ADA]],
    }
    assert [person.id for person in read_reviewers(workbook(sheets))] == ["31"]
    with pytest.raises(PapertagError, match="about submissions, not the committee"):
        read_reviewers(saved(f"paper,first,last,email\n1,Ada,Byron,{ADA}\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{PC}Cai Wen,{ADA}\n", "line 4.*the name 'Ada Byron'"),
        (f"id,email\n1,{ADA}\n2,{ADA}\n", "line 3.*another id"),
        (f"id,email\n1,{ADA}\n1,b@c.example\n", "line 3.*the address"),
        ("name,affiliation\nJun Li,Mill\nJun Li,Fen\n", "line 3.*namesakes"),
        (f"{PC}Cai Wen,cai at fen\n", "line 4.*one e-mail address"),
        ("name,orcid\nAda Byron,0000-0002-1825-0098\n", "line 2.*not a valid ORCID"),
        ("name,openalex\nAda Byron,W12\n", "line 2.*not the id of an author"),
        ("name,doi\nAda Byron,10.1000/x\n", "line 2.*not only a DOI"),
        ("Wer,Wo\nAda,Mill\n", r"'Wer', 'Wo'.*reviewers\.reviewer"),
        ("name,email\n", "no reviewers"),
    ],
)
def test_bad_committees(text, cause, saved):
    with pytest.raises(PapertagError, match=cause):
        read_reviewers(saved(text))


def test_a_row_that_may_be_no_person_is_pointed_out(saved, caplog):
    assert len(read_reviewers(saved(f"{PC}Ask in May,\n"))) == 3
    assert "check the 1 reviewer with no address: 'Ask in May'" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        f"Name,Surname,Email\nAda,Byron,{ADA}\n",
        f"Name,First name,Email\nByron,Ada,{ADA}\n",
        f"Name,Surname,Email\nAda Byron,BYRON,{ADA}\n",
        f"Reviewer,Email\nAda Byron,{ADA}\n",
        f"Reviewer,Max,ORCID\nAda Byron <{ADA}>,-,-\n",
    ],
)
def test_the_whole_name_is_found(text, saved):
    [ada] = read_reviewers(saved(text))
    assert (ada.name, ada.email) == ("Ada Byron", ADA)


@pytest.mark.parametrize(
    "text",
    [
        'Name,Keywords\nAda Byron,"Steam Engines, Moss"\n',
        "Name,Topic 1,Topic 2,Topic 3\nAda Byron,Steam Engines,Moss,-\n",
        "Name,Keywords,Title,Abstract\nAda Byron,Steam Engines; Moss,,\nBo Lund,oil,Gears,\n",
    ],
)
def test_each_keyword_is_a_topic(text, saved):
    assert read_reviewers(saved(text))[0].topics == ("Steam Engines", "Moss")


def test_someone_who_may_be_listed_twice_is_reported(saved, caplog):
    assert len(read_reviewers(saved(PC + '"Lund, Bo",bo@gmail.com\n'))) == 3
    assert "count as different people: 'bo@gmail.com', 'bo@roof.example'" in caplog.text


def test_a_sheet_of_loads_adds_no_reviewers(workbook):
    committee, loads = [["Name", "Email"], ["Ada Byron", ADA]], [["Reviewer"], ["Ada Byron"]]
    path = workbook({"Committee": committee, "Reviewer loads": loads})
    assert [person.id for person in read_reviewers(path)] == [ADA]


def test_failed_formulas_in_a_committee(workbook):
    header = ["Email", "ORCID", "Max", "Share"]
    rows = [header, [ADA, "#N/A", 2, "#REF!"], ["#N/A", "", "#N/A", "#DIV/0!"]]
    assert read_reviewers(workbook({"PC": rows})) == [Reviewer(ADA, None, [], max_load=2)]
    with pytest.raises(PapertagError, match=r"line 2.*max holds the spreadsheet error #REF!"):
        read_reviewers(workbook({"PC": [header, [ADA, "", "#REF!"]]}))


@pytest.mark.parametrize(
    "row", ["Total,,,6", ",Total: 2,,", ",TOTAL,2,6", "Sum,2,,6", ",2 reviewers,,", ",,Total,6"]
)
def test_a_row_of_totals_is_no_reviewer(row, saved, caplog):
    committee = saved(f"#,Name,Email,Max\n1,Ada Byron,{ADA},2\n2,Sum Ka,,4\n{row}\n")
    assert [person.id for person in read_reviewers(committee)] == ["1", "2"]
    assert "passed over a row of totals" in caplog.text


def test_a_name_or_a_company_is_no_total(saved):
    people = read_reviewers(saved("Company,Last,First\nTotal,Byron,Ada\n,Sum,Ka\n"))
    assert [person.name for person in people] == ["Ada Byron", "Ka Sum"]


@pytest.mark.parametrize("title", ["Dr", "Prof. Dr.-Ing.", "PhD student", "Professor of Botany"])
def test_a_personal_title_beside_a_year_is_no_paper(title, saved):
    rows = f"1,{title},Ada Byron,2019,moss\n2,CTO,Bo Lund,2021,gears\n"
    assert read_reviewers(saved(f"id,Title,Name,Year,Keywords\n{rows}")) == [
        Reviewer("1", "Ada Byron", [], topics=["moss"]),
        Reviewer("2", "Bo Lund", [], topics=["gears"]),
    ]


@pytest.mark.parametrize(
    ("title", "more"), [("Student views of moss", ""), ("MS in pregnancy", ""), ("Chair", ",DOI")]
)
def test_a_title_beside_a_year_may_be_a_paper(title, more, saved):
    [ada] = read_reviewers(saved(f"Name,Title,Year{more}\nAda Byron,{title},2019\n"))
    assert [(paper.title, paper.year) for paper in ada.papers] == [(title, 2019)]
