import json
from pathlib import Path

import openpyxl
import pytest
from lxml import etree

from papertag import PapertagError, Reviewer, match_reviewers
from papertag.cli import main

TITLES = {1: "Moss on slate roofs", 2: "Brass gears of engines", 3: "Snail trails"}


def match(submissions, reviewers, **options):
    return match_reviewers(submissions, reviewers, **{"per_paper": 1, "encoder": "none"} | options)


def pairs(result):
    return result.to_polars()["submission", "name"].rows()


def causes(result):
    return {(paper, name): cause for paper, _, _, name, cause in result.conflicts.iter_rows()}


def run(line, status=0):
    with pytest.raises(SystemExit) as stop:
        main(f"reviewers match {line} --per-paper 1 --encoder none".split())
    assert stop.value.code == status


def sheets_of(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_easychair_from_its_exports_to_its_import(saved):
    rows = "".join(f"{key},{title},Tala Orvik,,\n" for key, title in TITLES.items())
    saved(
        f"#,title,authors,decision,deleted?\n{rows}4,Old,A B,,yes\n5,Bad,A B,desk reject,no\n",
        "s.csv",
    )
    authors = "1,Tala,Orvik,t@gmail.com,Roof Univ.\n3,Ilo,Benn,ilo@cs.fen.example,\n"
    saved(f"submission #,first name,last name,email,affiliation\n{authors}", "author.csv")
    people = "11,Ada Byron,a@gmail.com,PC\n12,Bo Lund,b@x.example,PC\n13,Cai Wen,c@fen.example,PC\n"
    saved(people, "reviewer.csv")
    saved("11,Moss\n12,Moss\n12,Roofs\n13,Machines\n", "reviewer_topic.csv")
    saved("#,email,affiliation\n1,b@x.example,University of Roof\n", "committee.csv")
    saved("2,Machines\n", "submission_topic.csv")
    saved("12,3,yes\n", "bid.csv")
    saved("11,2\n", "conflict.csv")
    run(
        "s.csv --reviewers reviewer.csv --profiles reviewer_topic.csv --profiles committee.csv "
        "--authors author.csv --topics submission_topic.csv --bids bid.csv "
        "--conflicts conflict.csv --out a.xlsx --easychair a.csv"
    )
    assert Path("a.csv").read_text() == "11,1\n13,2\n12,3\n"
    sheets = sheets_of("a.xlsx")
    assert list(sheets) == ["Assignment", "Loads", "Lacking an expert", "Conflicts", "Summary"]
    assert [(row[1], row[3], row[-1]) for row in sheets["Assignment"][1:]] == [
        (TITLES[1], "Ada Byron", "Ranks 1 of 3 by score. Closest topic: Moss."),
        (TITLES[2], "Cai Wen", "Ranks 1 of 3 by score. Shares the topic Machines."),
        (TITLES[3], "Bo Lund", "Bid for it. Nothing in their papers or topics is like it."),
    ]
    assert [(row[0], row[2], row[-1]) for row in sheets["Conflicts"][1:]] == [
        ("1", "12", "shares the affiliation 'Roof Univ.' with an author"),
        ("2", "11", "is listed as a conflict"),
        ("3", "13", "shares the e-mail domain fen.example with an author"),
    ]
    assert [row[0] for row in sheets["Lacking an expert"][1:]] == ["3"]
    assert [(row[4], row[-1]) for row in sheets["Loads"][1:]] == [(1, "1"), (1, "3"), (1, "2")]
    assert sheets["Summary"][-2:] == [
        ("Left out: submission 4", "deleted"),
        ("Left out: submission 5", "desk reject"),
    ]


def test_cmt_from_its_exports_to_its_import(saved, workbook):
    header = [
        "Paper ID",
        "Paper Title",
        "Authors",
        "Author Emails",
        "Primary Subject Area",
        "Status",
    ]
    tracks = {
        "Main": [["Mosses 2027"], [], header, [1, "A", "Ilo Benn (Mill (R&D), Oslo)*", "", "Moss"]],
        "Short": [header, [2, "Gears", "Eva Ek (Fen)", "e@qq.com", "Engines"]],
    }
    tracks["Main"][-1][1] = TITLES[1]
    tracks["Short"].append([3, "Snails", "Eva Ek (Fen)", "", "", "Withdrawn"])
    committee = saved(
        "First Name\tLast Name\tE-mail\tOrganization\tPrimary Subject Area\n"
        "Ada\tByron\ta@qq.com\tMill\tMoss\nBo\tO'Lund\to'lund@x.example\tBog\tEngines\n"
    )
    result = match(workbook(tracks), committee)
    assert list(causes(result)) == [("1", "Ada Byron")]
    assert result.left_out == {"3": "withdrawn"}
    assert "Ada Byron is an expert, but shares the aff" in result.lacking_experts["reason"][0]
    result.write_import("a.xml", "CMT")
    root = etree.parse("a.xml").getroot()
    assert root.tag == "assignments"
    assert root.xpath("submission/@submissionId") == ["1", "2"]
    assert root.xpath("submission/user/@email") == ["o'lund@x.example", "a@qq.com"]
    with pytest.raises(PapertagError, match="EasyChair knows reviewers by their numbers"):
        result.write_import("a.csv", "easychair")


def test_hotcrp_from_its_exports_to_its_import(saved):
    author = {"given_name": "Ilo", "family_name": "Benn", "email": "i@y.example"}
    papers = [
        {"pid": 1, "title": TITLES[1], "authors": [author], "pc_conflicts": {"A@a.example": True}},
        {"pid": 2, "title": TITLES[2], "authors": [{"first": "Bo", "last": "Lund"}]},
        {"pid": 3, "title": TITLES[3], "status": "draft"},
    ]
    papers[1]["topics"] = {"Moss": True}
    committee = "first,last,email,topic: Moss\nAda,Byron,a@a.example,2\nBo,Lund,b@b.example,\n"
    result = match(saved(json.dumps(papers, indent=2), "data.json"), saved(committee))
    assert causes(result) == {
        ("1", "Ada Byron"): "is named as a conflict in the submission",
        ("2", "Bo Lund"): "may be its author Bo Lund",
    }
    first, second = result.to_polars().iter_rows(named=True)
    assert (first["expert"], first["score"]) == ("unknown", None)
    assert "Shares the topic Moss." in second["reason"]
    result.write_import("a.csv", "hotcrp")
    expected = "paper,action,email\n1,primary,b@b.example\n2,primary,a@a.example\n"
    assert Path("a.csv").read_text() == expected


def test_a_submission_lacks_an_expert_for_a_stated_reason():
    people = [Reviewer("a", "Ada Byron", ["Moss on roofs"]), Reviewer("b", "Bo Lund", ["Gears"])]
    papers = [{"id": "1", "title": "Moss roofs"}, {"id": "2", "title": "Moss roofs and walls"}]
    [reason] = match(papers, people).lacking_experts["reason"]
    assert reason == "Ada Byron is an expert, but has a full load."
    assert match(papers, people, max_load=2).lacking_experts.is_empty()
    refused = match(papers, people, max_load=2, bids=[("2", "a", "no")], bid_weight=5)
    assert refused.lacking_experts["reason"].to_list() == [
        "Ada Byron is an expert, but bid against it."
    ]
    strict = match(papers, people, max_load=2, expert_score=0.99)
    assert strict.lacking_experts["reason"][0].startswith("Nobody on the committee is an expert")


def test_bids_alone_will_do_but_nothing_will_not():
    people, papers = [Reviewer("a", "Ada"), Reviewer("b", "Bo")], ["Moss", "Gears"]
    assert pairs(match(papers, people, bids=[(0, "b", "yes")])) == [("0", "Bo"), ("1", "Ada")]
    with pytest.raises(PapertagError, match="nothing to match by"):
        match(papers, people)


def test_text_stays_text_in_the_workbook():
    papers = [{"id": "007", "title": '=HYPERLINK("http://x.example") moss ' + "long " * 9000}]
    match(papers, [Reviewer("@a", "=1+1", topics=["moss"])]).write("a.xlsx")
    book = openpyxl.load_workbook("a.xlsx")
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    paper_id, title, reviewer, name = (cell.value for cell in book["Assignment"][2][:4])
    assert (paper_id, title[:10], reviewer, name) == ("007", "=HYPERLINK", "@a", "=1+1")


def test_an_edited_workbook_is_kept_and_can_be_forced(saved):
    saved("id,title\n1,Moss\n2,Gears\n", "s.csv")
    saved("name,keywords\nAda Byron,moss\nBo Lund,gears\n", "pc.csv")
    for _ in range(2):
        run("s.csv --reviewers pc.csv --out a.xlsx")
    book = openpyxl.load_workbook("a.xlsx")
    book["Assignment"].delete_rows(3)
    book["Assignment"]["A2"] = "2"
    book.save("a.xlsx")
    run("s.csv --reviewers pc.csv --out a.xlsx", status=2)
    run("s.csv --reviewers pc.csv --out b.csv", status=2)
    run("s.csv --reviewers pc.csv --out b.xlsx --hotcrp pc.csv", status=2)
    run("s.csv --reviewers pc.csv --force a.xlsx --out b.xlsx")
    first, second = sheets_of("b.xlsx")["Assignment"][1:]
    assert (first[3], second[3]) == ("Bo Lund", "Ada Byron")
    assert second[-1].startswith("You forced this pair.")


def test_one_workbook_may_hold_all_the_tables(workbook):
    person = ["first name", "last name", "email", "affiliation"]
    path = workbook(
        {
            "Submissions": [["#", "title", "abstract"], [1, TITLES[1], "It grows."]],
            "Authors": [["submission #", *person], [1, "Ilo", "Benn", "i@x.example", "Fen"]],
            "Program committee": [
                ["#", *person],
                [11, "Ada", "Byron", "a@a.example", "Fen"],
                [12, "Bo", "Lund", "b@b.example", "Bog"],
                [13, "Cai", "Wen", "c@c.example", "Mill"],
            ],
            "Bidding": [
                ["member #", "member name", "submission #", "bid"],
                [13, "Cai Wen", 1, "yes"],
            ],
        }
    )
    result = match(path, path, authors=path, bids=path)
    assert (pairs(result), list(causes(result))) == ([("1", "Cai Wen")], [("1", "Ada Byron")])


def test_the_separate_steps_take_the_same_tables(saved):
    saved("id,title\n1,Moss\n2,Gears\n3,Snails\n", "s.csv")
    saved("Wer\nAda Byron\nBo Lund\nCai Wen\n", "pc.csv")
    saved("reviewer,title\nAda Byron,Moss\nBo Lund,Gears\nCai Wen,Snails\n", "past.csv")
    saved('Nr,reviewer,bid\n2,"Byron, Ada",yes\n', "bids.csv")
    saved("paper,reviewer\n1,cai wen\n", "must.csv")
    for line in (
        "score s.csv --reviewers pc.csv --column reviewers.name=Wer --profiles past.csv "
        "--encoder none --out scores.csv",
        "assign scores.csv --per-paper 1 --bids bids.csv --column bids.submission=Nr "
        "--bid-weight 2 --force must.csv --out a.csv",
    ):
        with pytest.raises(SystemExit) as stop:
            main(["reviewers", *line.split()])
        assert stop.value.code == 0
    rows = ["1,Cai Wen,0.0", "2,Ada Byron,2.0", "3,Bo Lund,0.0"]
    assert Path("a.csv").read_text().splitlines()[1:] == rows


THREE = [
    Reviewer(str(key), name, topics=["moss"], email=f"r{key}@gmail.com")
    for key, name in enumerate(["Ada Byron", "Bo Lund", "Cai Wen"], 1)
]


@pytest.mark.parametrize("heading", ["PC conflicts", "Conflicts"])
def test_submissions_may_name_their_conflicts(heading, saved):
    rows = '1,Moss,Tala Orvik,"Ada Byron, r2@gmail.com"\n2,Fern,Ilo Benn,3\n'
    result = match(saved(f"id,title,authors,{heading}\n{rows}"), THREE)
    assert list(causes(result)) == [("1", "Ada Byron"), ("1", "Bo Lund")]


def test_a_cell_may_list_several_authors(saved):
    authors = saved("submission,name\n1,Ada Byron; Bo Lund\n")
    result = match([{"id": "1", "title": "Moss"}], THREE, authors=authors)
    assert list(causes(result)) == [("1", "Ada Byron"), ("1", "Bo Lund")]


def test_a_status_may_have_a_remark(saved):
    rows = "1,Moss,Not withdrawn\n2,Fern,Withdrawn by author\n3,Gears,Desk Reject (format)\n"
    assert list(match(saved(f"id,title,status\n{rows}"), THREE).left_out) == ["2", "3"]


def test_topics_agree_however_their_accents_and_spaces_are_stored(saved):
    papers = [{"id": "1", "title": "Moss"}, {"id": "2", "title": "Fern"}]
    people = [Reviewer("ada", topics=["caf\u00e9 habits"])]
    topics = saved("submission,topic\n1,Cafe\u0301\u00a0habits\n2,\n")
    first, second = match(papers, people, topics=topics).to_polars().iter_rows(named=True)
    assert first["score"] > second["score"]
    assert "Shares the topic caf\u00e9 habits" in first["reason"]


@pytest.mark.parametrize(
    ("cap", "options", "expected"),
    [
        (10, {}, [2, 2]),
        (10, {"max_load": 3}, [3, 1]),
        (1, {}, [1, 3]),
        (1, {"loads": {"ada": (None, 4)}}, [4, 0]),
    ],
)
def test_a_max_in_the_committee_is_only_a_cap(cap, options, expected, saved):
    committee = saved(f"Reviewer,Keywords,Max\nada,moss,{cap}\nbo,gears,\n")
    papers = [{"id": str(key), "title": f"Moss {key}"} for key in range(4)]
    assigned = match(papers, committee, **options).to_polars()["reviewer"].to_list()
    assert [assigned.count("ada"), assigned.count("bo")] == expected


@pytest.mark.parametrize(
    "imports", ["--easychair e.csv --hotcrp h.csv", "--cmt c.xml --hotcrp missing/h.csv"]
)
def test_nothing_is_written_if_one_import_cannot_be(imports, saved):
    saved("id,title\n1,Moss\n", "s.csv")
    saved("Email,Keywords\nada@mill.example,moss\n", "pc.csv")
    run(f"s.csv --reviewers pc.csv --out a.xlsx {imports}", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["pc.csv", "s.csv"]


@pytest.mark.parametrize("row", ["Total,2", "Total,", ",Total: 2"])
def test_a_row_of_totals_is_no_submission(row, saved):
    result = match(saved(f"id,title\n1,Moss\n2,Count\n{row}\n"), THREE)
    assert (list(result.reviewers), list(result.left_out.values())) == (["1", "2"], ["a total"])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Author 1,Email 1,Author 2,Email 2,Author 3", "Ada Byron,a@x.example,Bo Lund,,"),
        ("Author #1 Name,Author #2 Name", '"Byron, Ada",Bo Lund <bo@x.example>'),
        ("First name 1,Last name 1,First name 2,Last name 2", "Ada,Byron,Bo,Lund"),
        ("First name,Last name,First name,Last name", "Ada,Byron,Bo,Lund"),
        ("Author,Co-authors", "Tala Orvik,Ada Byron; Bo Lund"),
        ("First author,2nd author", "Ada Byron (Mill),Bo Lund"),
    ],
)
def test_authors_in_columns_of_their_own(header, row, saved):
    result = match(saved(f"id,title,{header}\n1,Moss,{row}\n"), THREE)
    assert list(causes(result)) == [("1", "Ada Byron"), ("1", "Bo Lund")]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Forename,Surname", "Ada,Byron"),
        ("Name,Surname", "Ada,Byron"),
        ("Author 1,Co-authors", 'Ada Byron,"Wei Lund, Bo Li"'),  # and no "Bo Li Wei Lund"
    ],
)
def test_an_author_is_neither_halved_nor_made_of_two(header, row, saved):
    result = match(saved(f"id,title,{header}\n1,Moss,{row}\n"), THREE)
    assert list(causes(result)) == [("1", "Ada Byron")]


def test_numbered_columns_find_colleagues(saved):
    committee = saved(
        "Name,Email,Affiliation 1,Affiliation 2,Topic\nAda Byron,a@gmail.com,Fen Labs,Mill,moss\n"
        "Bo Lund,b@roof.example,,,moss\nCai Wen,c@gmail.com,,,\nDev Rao,d@gmail.com,,,\n",
        "pc.csv",
    )
    header = "Author 1,Email 1,Affiliation 1,Author 2,Email 2,Affiliation 2"
    row = "Tala Orvik,,Mill,Cai Wen,w@roof.example,"
    inside = match(saved(f"id,title,{header}\n1,Moss,{row}\n"), committee)
    authors = saved(f"submission,{header}\n1,{row}\n")
    beside = match([{"id": "1", "title": "Moss"}], committee, authors=authors)
    assert causes(inside) == causes(beside)
    assert [name for _, name in causes(inside)] == ["Ada Byron", "Bo Lund", "Cai Wen"]


@pytest.mark.parametrize("name", ["Maria Jose Garcia Lopez <m@x.org>", "Garcia Lopez, Maria Jose"])
def test_a_table_of_authors_keeps_whole_names(name, saved):
    authors = saved(f'submission,name\n1,"{name}"\n')
    people = [*THREE, Reviewer("4", "Maria Garcia Lopez")]
    result = match([{"id": "1", "title": "Moss"}], people, authors=authors)
    assert list(causes(result)) == [("1", "Maria Garcia Lopez")]


def test_only_the_columns_that_are_not_read_are_called_unused(saved, caplog):
    caplog.set_level("INFO", "papertag")
    header = "#,title,Author 1,author emails,affiliations,status,Room"
    match(saved(f"{header}\n1,Moss,Tala Orvik,t@x.example,Mill,submitted,B2\n"), THREE)
    [summary] = [message for message in caplog.messages if message.startswith("Read 1 paper")]
    assert "1 with authors" in summary
    assert summary.endswith("Unused columns: 'Room'")


def test_ids_that_differ_only_in_zeros_stay_apart(saved):
    committee = saved(
        "id,name,topic\n007,Ada Byron,moss\n7,Bo Lund,moss\n8,Cai Wen,moss\n", "pc.csv"
    )
    papers = saved("id,title,status\n007,Moss,\n7,Fern,\n9,Bog,\n09,Old,withdrawn\n", "s.csv")
    authors = saved("submission,name\n007,Ada Byron\n#7,Bo Lund\n", "authors.csv")
    conflicts = saved("submission,reviewer\n#007,#7\n09,8\n")
    result = match(papers, committee, authors=authors, conflicts=conflicts)
    assert set(causes(result)) == {("007", "Ada Byron"), ("007", "Bo Lund"), ("7", "Bo Lund")}
    with pytest.raises(PapertagError, match=r"line 2.*'07' may be any of the submissions"):
        match(papers, committee, conflicts=saved("submission,reviewer\n07,8\n"))


def test_a_number_with_a_thousands_comma_is_one_submission(saved):
    papers = [{"id": key, "title": "Moss"} for key in ("1", "2", "1002", "234", "1234")]
    result = match(papers, THREE, conflicts=saved('submission,reviewer\n"1,002",1\n'))
    assert list(causes(result)) == [("1002", "Ada Byron")]
    with pytest.raises(PapertagError, match=r"line 2.*Write 1234 or 1; 234"):
        match(papers, THREE, conflicts=saved('submission,reviewer\n"1,234",1\n'))
