import csv
import io
import random

import pytest

from papertag import PapertagError, Reviewer
from papertag.reviewers.constraints import Constraints
from papertag.reviewers.score_reading import read_scores
from papertag.reviewers.tables import table_options

PEOPLE = [
    Reviewer("1", "Ada Byron", email="ada@mill.example"),
    Reviewer("2", "Jürgen Müller", email="jm@roof.example", max_load=4),
    Reviewer("3", "Jun Li", email="jun@bog.example"),
    Reviewer("4", "Li, Jun", email="li@fen.example"),
]
NOTHING = dict.fromkeys(["bids", "conflicts", "ignore_conflicts", "forced", "loads", "demands"])


def read(columns=None, **arguments):
    constraints = Constraints(["1", "7", "8"], PEOPLE, table_options(None, columns), is_strict=True)
    constraints.read(**NOTHING | arguments)
    return constraints


@pytest.mark.parametrize(
    "text",
    [
        "1,7,yes\n2,7,maybe\n2,8,no\n1,8,conflict\n",
        "member #,member name,submission #,bid\n"
        "1,Ada Byron,7,yes\n2,Jürgen Müller,7,maybe\n2,J. Muller,8,no\n1,Ada Byron,8,conflict\n",
        "Paper ID\tReviewer Email\tBid\n7\tADA@mill.example\tEager\n"
        "7\tjm@roof.example\t3 - Willing\n"
        "8\tjm@roof.example\tNot Willing\n8\tada@mill.example\tConflict\n1\tli@fen.example\t\n",
        "paper,title,first,last,email,conflict,preference,topic_score\n"
        "7,Moss,Ada,Byron,ada@mill.example,,20X,\n7,Moss,J,Müller,jm@roof.example,,1,2\n"
        "8,Fern,J,Müller,jm@roof.example,,-2,\n8,Fern,Ada,Byron,ada@mill.example,conflict,,\n",
        "7,1,3\n7,2,5\n8,2,-10\n8,1,-100\n",
        "Reviewer;Paper;Bid\nByron, Ada;#7;YES\nDr Juergen Mueller;7.0;Maybe\n2;8;no\n1;8;COI\n",
    ],
    ids=["easychair", "easychair's data", "cmt", "hotcrp", "openreview", "by hand"],
)
def test_the_bids_of_each_system(text, saved):
    constraints = read(bids=saved(text))
    assert constraints.bid_values() == {("7", "1"): 1, ("7", "2"): 0.5, ("8", "2"): -1}
    assert list(constraints.conflicts) == [("8", "1")]


@pytest.mark.parametrize("seed", range(25))
def test_a_table_means_the_same_however_it_is_saved(seed, saved, workbook):
    chance = random.Random(seed)
    words = {"yes": 1, "maybe": 0.5, "in a pinch": -0.5, "no": -1}
    pairs = [(paper, person) for paper in "178" for person in PEOPLE[:2]]
    bids = {pair: chance.choice(list(words)) for pair in enumerate(chance.sample(pairs, 4))}
    spell = chance.choice([str.upper, str.lower, str.title])
    rows = [["Paper ID", "Reviewer", "Bid", "Remark"]]
    for (_, (paper, person)), bid in bids.items():
        rows.append([paper, chance.choice([person.id, person.name, person.email]), bid, "a, b; c"])
    order = chance.sample(range(4), 4)
    rows = [[spell(row[column]) for column in order] for row in rows]
    rows.insert(chance.randrange(1, 5), [""] * 4)
    rows = chance.choice([[], [["Bids of 1 May"], []]]) + rows
    if seed % 5:
        text = io.StringIO()
        csv.writer(text, delimiter=chance.choice(",;\t")).writerows(rows)
        path = saved(text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
    else:
        path = workbook({"Sheet1": rows})
    expected = {(paper, person.id): words[bid] for (_, (paper, person)), bid in bids.items()}
    assert read(bids=path).bid_values() == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Reviewer;Paper;Why\n1;7;friend\n", "a.csv"),
        ("paper,reviewer,conflict\n7,1,1\n7,2,No\n", "a.csv"),
        ("7,1,-1\n7,2,0\n", "a.csv"),
        ("sep=;\nOur conflicts;;\n\n7;1;-1\n", "a.csv"),
        ("1,7\n", "conflict.csv"),
        ("# Paper ID\tReviewer Email\n7\tada@mill.example\n", "a.txt"),
        ("paper,title,first,last,email,conflicttype\n7,Moss,Ada,B,ada@mill.example,Advisor\n", "a"),
        (
            "paper,email,conflict,preference\n7,ada@mill.example,conflict,\n7,li@fen.example,,5\n",
            "a",
        ),
    ],
)
def test_tables_of_conflicts(text, name, saved, caplog):
    assert list(read(conflicts=saved(text, name)).conflicts) == [("7", "1")]
    assert not caplog.text


def test_forced_pairs(saved):
    hotcrp = "paper,action,email\n7,clearreview,#pc\n7,primaryreview,jm@roof.example\n"
    constraints = read(forced=[saved(hotcrp), (1, "Ada Byron")], conflicts=saved("8,3,1\n", "b"))
    assert constraints.forced == {("7", "2"), ("1", "1"), ("8", "3")}


def test_loads_and_demands(saved):
    loads = read(loads=saved("reviewer,min,max\n1,,2.0\n2,1,\n")).loads
    assert loads == {"1": (None, 2), "2": (1, None)}
    assert read(loads=saved("# Email\tQuota\njm@roof.example\t6\n")).loads == {"2": (None, 6)}
    assert read(loads=saved("3,5\n")).loads == {"3": (None, 5)}
    assert read().caps == {"2": 4}
    assert read(demands=saved("submission,reviews\n7,4\n")).demands == {"7": 4}


def test_sheets_with_the_same_headings_are_told_apart_by_name(workbook):
    header = ["member #", "submission #"]
    path = workbook({"Assignment": [header, [1, 7]], "Conflicts of interest": [header, [2, 8]]})
    constraints = read(forced=path, conflicts=path)
    assert (constraints.forced, list(constraints.conflicts)) == ({("7", "1")}, [("8", "2")])
    with pytest.raises(PapertagError, match="Put 'conflict' in the name of the right one"):
        read(conflicts=workbook({"Must": [header, [1, 7]], "Never": [header, [2, 8]]}))


def test_columns_can_be_named(saved):
    path = saved("Nr;Wer;Wunsch\n7;Ada Byron;yes\n")
    with pytest.raises(PapertagError, match=r"'Nr', 'Wer', 'Wunsch'.*bids\.submission"):
        read(bids=path)
    columns = {"bids.submission": "nr", "bids.reviewer": "Wer", "bids.bid": "Wunsch"}
    assert read(columns, bids=path).bid_values() == {("7", "1"): 1}
    with pytest.raises(PapertagError, match="no table 'bid'"):
        read({"bid.bid": "Wunsch"})
    with pytest.raises(PapertagError, match="bids has no field 'who'"):
        read({"bids.who": "Wer"}, bids=path)


def test_nothing_is_passed_over_in_silence(saved, caplog):
    read(loads=saved("reviewer,min,cap\n1,1,2\n"), conflicts=[("7", "gone"), ("99", "1")])
    assert "passed over the columns 'cap'. None is headed max." in caplog.text
    assert "1 reviewer not taking part: 'gone'" in caplog.text
    assert "1 submission not taking part: '99'" in caplog.text
    read(conflicts=saved("paper,reviewer\n"))
    assert "table.csv has no rows" in caplog.text
    read(demands=saved("paper,reviews\n7,\n"))
    assert "every cell for reviews is empty" in caplog.text


@pytest.mark.parametrize(
    ("argument", "text", "cause"),
    [
        ("conflicts", "7,1,2\n", "line 1.*must be -1"),
        ("conflicts", "who,what\n7,1\n", "no header with the columns submission, reviewer"),
        ("conflicts", "7,1\n", "no header"),
        ("conflicts", "\nTitle\n7,1,-1\n7,2,5\n", "line 4.*must be -1"),
        ("conflicts", "paper,reviewer\n7,55\n", "no row fits.*'55'"),
        ("bids", "Wer,Nr,Wunsch\n1,7,yes\n", "no header"),
        ("conflicts", "paper,reviewer,Reviewer\n7,1,2\n", "more than one column"),
        ("conflicts", "paper,reviewer\n7,1\n8,\n", "line 3.*reviewer is empty"),
        ("conflicts", "paper,reviewer\n7,Jun Li\n", "line 2.*any of the reviewers '3', '4'"),
        ("bids", "member #,member name,paper,bid\n1,Bo Lund,7,yes\n", "line 2.*'Ada Byron' on"),
        ("bids", "paper,reviewer,bid\n7,1,gladly\n", "line 2.*one of yes"),
        ("bids", "paper,reviewer,bid\n7,1,yes\n7,1,no\n", "line 3.*has the bid 'yes'"),
        ("bids", "paper,reviewer,bid\n7,55,yes\n", "no row fits.*'55'"),
        ("bids", "paper,reviewer,wish\n7,1,yes\n", "needs a column bid"),
        ("forced", "paper,reviewer\n7,Ada Lovelace\n", "line 2.*'Ada Lovelace'"),
        ("forced", "paper,action,email\n7,conflict,li@fen.example\n", "assigns no review"),
        ("loads", "reviewer,max\n1,1.5\n", "line 2.*whole number"),
        ("loads", "reviewer,max\n1,1\n1,2\n", "line 3.*another number"),
        ("loads", "reviewer,min,max\n1,5,2\n", "line 2.*min of 5 is above the max of 2"),
        ("loads", "reviewer;max\n1;1,000\n", "line 2.*may mean 1 or 1000"),
        ("loads", "reviewer,max\nByron,1\n", "no row fits.*'Byron'"),
        ("demands", "paper,reviews\nP7,1\n", "no row fits.*'P7'"),
        ("forced", "paper,reviewer\n7,1\nSee above\n", "line 3.*The row has 'See above'"),
        ("forced", "paper,name,email\n7,Ada Byron,jm@roof.example\n", "line 2.*of 'Jürgen"),
        ("forced", "paper,reviewer,email\n7,li@fen.example,jm@roof.example\n", "line 2.*Correct"),
        ("conflicts", "paper,reviewer,conflict\n7,1,x\n7,2,\n", "line 3.*Write yes or no"),
        ("conflicts", "paper,reviewer,bid\n7,1,yes\n", "line 2.*delete the column of bids"),
        ("loads", "reviewer,cap\n1,1\n", "needs a column max"),
    ],
)
def test_bad_tables(argument, text, cause, saved):
    with pytest.raises(PapertagError, match=cause):
        read(**{argument: saved(text)})


@pytest.mark.parametrize(
    "text",
    [
        'paper,reviewer\n"7, 8",Ada Byron; Jürgen Müller\n',
        'paper,reviewer\n"7,8","Ada Byron, Jürgen Müller"\n',
        'paper,name\n7; 8,"Byron, Ada and Müller, Jürgen"\n',
        'paper,email\n"7\n8","ada@mill.example, jm@roof.example"\n',
        "paper,email\n007;08,ada@mill.example jm@roof.example\n",
        'paper,reviewer\n7,"Ada Byron, jm@roof.example"\n8,"1, 2"\n',
        'paper,reviewer\n7,"Byron, Ada <ada@mill.example>; 2"\n8,1\n"8,0","Müller, Jürgen"\n',
        "paper,Reviewer 1,Reviewer 2,Reviewer 3\n7,Ada Byron,2,\n8,-,jm@roof.example,1\n",
        'paper,reviewer\n7;8,"Ada\nByron"\n7;8,2\n',
        "paper,reviewer\n7;8,Ada Byron and jm@roof.example\n",
        "paper,Reviewer,Email,Reviewer 2\n7;8,Ada Byron,ada@mill.example,2\n",
        "paper,Reviewer,Reviewer 2\n7,1,2\n8,2,1\n",
        'paper,reviewer\n7;8,"Byron, Ada, PhD"\n7;8,2;\n',
        "paper,name,email\n7;8,Ada Byron,a@x.example; b@x.example\n7;8,,jm@roof.example\n",
    ],
)
def test_a_row_may_list_several_submissions_and_reviewers(text, saved, caplog):
    pairs = {(paper, reviewer) for paper in "78" for reviewer in "12"}
    assert set(read(conflicts=saved(text)).conflicts) == pairs
    assert read(forced=saved(text)).forced == read(ignore_conflicts=saved(text)).ignored == pairs
    assert not caplog.text


def test_a_long_name_with_a_comma_is_one_reviewer(saved):
    people = [Reviewer("m", "Maria Jose Garcia Lopez")]
    constraints = Constraints(["7"], people, table_options(None, None))
    path = saved("paper;reviewer\n7;Garcia Lopez, Maria Jose\n")
    constraints.read(**NOTHING | {"forced": path})
    assert constraints.forced == {("7", "m")}


@pytest.mark.parametrize("no", ["N", "FALSCH", "-", "none", "No conflict", "No.", "n/a", "0.0"])
def test_ways_to_say_that_there_is_no_conflict(no, saved):
    listed = read(conflicts=saved(f"paper,reviewer,conflict\n7,1,x\n7,2,{no}\n"))
    bids = read(bids=saved(f"paper,reviewer,bid,conflict\n7,1,,x\n7,2,yes,{no}\n"))
    scores = read_scores(saved(f"paper,reviewer,score,conflict\n7,1,1,x\n7,2,1,{no}\n"))
    assert list(listed.conflicts) == list(bids.conflicts) == list(scores.conflicts) == [("7", "1")]


def test_a_row_copied_from_the_assignment_is_a_conflict(saved):
    path = saved("submission,reviewer,name,bid,reason\n7,1,Ada Byron,,\n")
    assert list(read(conflicts=path).conflicts) == [("7", "1")]


def test_an_empty_demand_leaves_the_general_number(saved):
    assert read(demands=saved("Paper,Number of reviews\n7,4\n8,\n1,-\n")).demands == {"7": 4}


def test_one_workbook_holds_all_rules(workbook, caplog):
    header = ["paper", "reviewer"]
    path = workbook(
        {
            "Bids": [[*header, "bid"], [1, 1, "yes"]],
            "Forbidden": [header, [7, 1]],
            "Never assign": [header, [7, 2]],
            "Ignore conflicts": [header, [8, 1]],
            "Forced": [header, [8, 2]],
            "Late": [header, [1, 2]],
        }
    )
    constraints = read(bids=path, conflicts=path, ignore_conflicts=path, forced=path)
    assert list(constraints.bids) == [("1", "1")]
    assert list(constraints.conflicts) == [("7", "1")]
    assert (constraints.ignored, constraints.forced) == ({("8", "1")}, {("8", "2")})
    assert (
        "and passed over 'Bids', 'Never assign', 'Ignore conflicts', 'Forced', 'Late'"
        in caplog.text
    )


@pytest.mark.parametrize("error", ["#REF!", "#N/A"])
@pytest.mark.parametrize(
    ("table", "field"),
    [("loads", "max"), ("loads", "min"), ("demands", "reviews"), ("bids", "bid")],
)
def test_a_failed_formula_is_no_empty_cell(table, field, error, saved, workbook):
    rows = [["submission", "reviewer", field], ["7", "1", error]]
    for path in (workbook({"Sheet": rows}), saved("\n".join(map(",".join, rows)))):
        with pytest.raises(PapertagError, match=f"line 2.*{field} holds the spreadsheet error"):
            read(**{table: path})


@pytest.mark.parametrize("heading", ["reviewer", "name"])
def test_one_address_does_not_hide_a_second_name(heading, saved):
    text = f"submission,{heading},email\n7,Ada Byron; Jürgen Müller,ada@mill.example\n"
    assert list(read(conflicts=saved(text)).conflicts) == [("7", "1"), ("7", "2")]


@pytest.mark.parametrize("name", ["Allowed conflicts", "False conflicts", "Conflicts overridden"])
def test_a_sheet_of_lifted_conflicts_adds_none(name, workbook):
    header = ["submission", "reviewer"]
    path = workbook({"Conflicts (not allowed)": [header, [7, 1]], name: [header, [8, 2]]})
    constraints = read(conflicts=path, ignore_conflicts=path)
    assert (list(constraints.conflicts), constraints.ignored) == ([("7", "1")], {("8", "2")})


def test_a_sheet_is_not_passed_over_for_the_end_of_a_word(workbook):
    header = ["submission", "reviewer"]
    sheets = {"May assignments": [header, [7, 1]], "Jun assignments": [header, [8, 2]]}
    assert read(forced=workbook(sheets)).forced == {("7", "1"), ("8", "2")}


def test_scores_may_have_more_columns_about_a_pair(saved):
    scores = read_scores(saved("paper number,paper,member,reviewer,score\n1,p,yes,ada,0.5\n"))
    assert (scores.submissions, scores.reviewers) == (["p"], ["ada"])
