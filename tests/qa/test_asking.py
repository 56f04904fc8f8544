import json
import re
import sys
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

import papertag
from papertag import Entity, Paper, PaperAnswer, PapertagError
from papertag.qa import asking, paper_quotes
from papertag.qa.questions import Quote
from tests import planted, quick
from tests.cli.conftest import run as run

QUESTION = "Which field studies moss?"
PAPERS = [
    Paper("b", "Field studies of moss", "It rained. We used Botany, mostly. It dried.", year=2001),
    Paper(
        "a", "=Moss\x1b[2J field", "Astronomy helps.", year=2020, doi="10.1/a", venue=Entity("V")
    ),
    Paper("c", "Chemistry studies moss in the field"),
    Paper("unsure", "Moss field studies", "Perhaps forestry."),
    Paper("silent", "Moss field studies", "Snails graze the lichen."),
    Paper("elsewhere", "Which stars shine?", "Astronomy knows."),
]


class ScriptedReader:
    """Stands in for a model. It has a quote and a score for some passages, and none for others."""

    def __init__(self, script):
        self.script, self.read = script, []

    def best_quotes(self, pairs):
        self.read += [passage for _, passage in pairs]
        return [self.quote(passage) if passage in self.script else None for _, passage in pairs]

    def quote(self, passage):
        text, score = self.script[passage]
        return SimpleNamespace(quote=Quote(text, score, passage.index(text)), score=score)


@pytest.fixture
def index(tiny_reader):
    return papertag.build_index(PAPERS, encoder="none")


def test_answers_come_by_score_in_their_sentences_from_the_papers_that_fit(index):
    answers = papertag.ask(index, QUESTION)
    assert [(answer.text, answer.sentence, answer.start) for answer in answers] == [
        ("Astronomy", "Astronomy helps.", 0),
        ("Chemistry", "Chemistry studies moss in the field", 0),
        ("Botany", "We used Botany, mostly.", 8),
    ]
    # Only the sentence on chemistry has the question's words, and so counts in full.
    scores = [0.91 / 2, 0.42, 0.74 / 2]
    assert [answer.score for answer in answers] == pytest.approx(scores, abs=0.01)
    source = ("a", PAPERS[1].title, 2020, "V", "10.1/a")
    assert answers[0] == PaperAnswer("Astronomy", answers[0].score, "Astronomy helps.", 0, *source)
    assert (answers.question, answers.papers_read) == (QUESTION, 5)
    table = answers[:2].to_polars()
    assert table["question", "rank", "answer", "paper_id"].rows() == [
        (QUESTION, 1, "Astronomy", "a"),
        (QUESTION, 2, "Chemistry", "c"),
    ]


@pytest.mark.parametrize(
    ("question", "papers_read"),
    [("What do snails graze?", 1), ("Which taxes lower inflation?", 0), ("?", 0)],
)
def test_it_declines(index, question, papers_read):
    answers = papertag.ask(index, question)
    assert (answers, answers.papers_read, answers.to_polars().shape) == ([], papers_read, (0, 10))


def test_options_narrow_and_widen_the_answers(index):
    def papers(**options):
        return [answer.paper_id for answer in papertag.ask(index, QUESTION, **options)]

    assert papers(min_score=0.44) == papers(venues=["V"]) == ["a"]
    assert papers(min_score=0.001) == ["a", "c", "b", "unsure"]
    assert papers(years=(None, 2010)) == ["b"]
    assert papertag.ask(index, QUESTION, top=1).papers_read == 1
    assert papers(model=Path(quick.encoder("reader"))) == papers()


def test_every_answer_stands_where_it_says_in_a_sentence_of_its_paper(tiny_reader, awkward_text):
    random = Random(0)

    def text(words):
        parts = [*planted.TOPICS, "End. The", "𝛼", "e.g. this", "Botany's"]
        drawn = (random.choice([awkward_text(random), random.choice(parts)]) for _ in range(words))
        return " ".join(drawn)

    papers = [Paper(str(n), f"{text(n % 4)} moss", text(n % 7 * 20) or None) for n in range(40)]
    index = papertag.build_index(papers, encoder="none")
    answers = papertag.ask(index, "moss?", top=40, min_score=0)
    assert len(answers) > 30
    assert [answer.score for answer in answers] == sorted((a.score for a in answers), reverse=True)
    for answer in answers:
        paper = index.paper(answer.paper_id)
        assert answer.sentence[answer.start :].startswith(answer.text) and 0 <= answer.score <= 1
        assert answer.sentence == paper.title or answer.sentence in paper.abstract


@pytest.mark.parametrize(
    ("quoted", "expected"),
    [
        ("FGF", ("FGF21", "Then FGF21 rose.")),
        ("GF2", ("FGF21", "Then FGF21 rose.")),
        ("moss. It", ("moss", "On moss")),
        ("fell. Then", ("fell. Then", "It fell. Then FGF21 rose.")),
        ("肺癌", ("肺癌", "研究肺癌患者")),
        (". ", None),
    ],
)
def test_a_quote_has_whole_words_and_stays_in_its_field(quoted, expected):
    paper = Paper("1", "On moss", "It fell. Then FGF21 rose. 研究肺癌患者")
    reader = ScriptedReader({f"On moss. {paper.abstract}": (quoted, 1)})
    [quote] = paper_quotes.quote_papers(reader, "Why?", [paper])
    assert (quote and (quote.text, quote.sentence)) == expected


TRIAL = ["A trial of drugs", "We gave aspirin.", "Statins lower lipids.", "Drugs lower costs."]


@pytest.mark.parametrize(
    ("whole", "alone", "expected"),
    [
        # Statins' sentence has two of the question's three words, and so counts for 0.8165.
        (("aspirin", 0.01), ("Statins", 0.9), ("Statins", TRIAL[2], 0.45 * 0.8165)),
        (("aspirin", 0.9), ("Statins", 0.9), ("aspirin", TRIAL[1], 0.45)),
        (("Statins", 0.9), ("lipids", 0.6), ("Statins", TRIAL[2], 0.45 + 0.3 * 0.8165)),
        (("lipids", 0.02), ("Statins", 0.9), ("Statins", TRIAL[2], 0.01 + 0.45 * 0.8165)),
    ],
)
def test_the_whole_paper_and_a_sentence_alone_each_give_half_of_a_score(whole, alone, expected):
    paper = Paper("1", TRIAL[0], " ".join(TRIAL[1:]))
    passage = f"{paper.title}. {paper.abstract}"
    reader = ScriptedReader({passage: whole, TRIAL[2]: alone})
    [quote] = paper_quotes.quote_papers(reader, "Which drugs lower lipids?", [paper])
    assert (quote.text, quote.sentence, quote.score) == pytest.approx(expected, abs=1e-4)
    assert reader.read == [passage, TRIAL[2], TRIAL[3], TRIAL[0]]


def test_only_the_start_of_an_overlong_abstract_is_read(tiny_reader):
    abstract = f"Botany. {'x' * paper_quotes.MAX_READ_LENGTH} Astronomy."
    index = papertag.build_index([Paper("1", "Moss", abstract)], encoder="none")
    assert [answer.text for answer in papertag.ask(index, "moss?")] == ["Botany"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"question": " "}, "is empty"),
        ({"question": ["moss?"]}, "one text, not a list"),
        ({"question": "a" * 301}, "limit of 300"),
        ({"question": "a\0"}, "NUL"),
        ({"question": "a\udcff"}, "not valid Unicode"),
        ({"index": "library.papertag"}, "must be an Index"),
        ({"min_score": float("nan")}, "from 0 to 1"),
        ({"top": 0}, "1 or more"),
        ({"model": 3}, "must be an Answerer"),
        ({"model": "absent.papertag"}, "no such file"),
    ],
)
def test_mistakes_are_named(index, arguments, message):
    with pytest.raises(PapertagError, match=message):
        papertag.ask(**{"index": index, "question": QUESTION} | arguments)


def test_a_model_that_picks_among_choices_is_refused(index):
    question = papertag.Question("1", "w0x0", ["v0x0", "v1x0"], answers=["v0x0"])
    model = papertag.train_qa([question], encoder=quick.encoder(), settings={"epochs": 1})
    with pytest.raises(PapertagError, match="does not quote answers"):
        papertag.ask(index, QUESTION, model=model)


def test_the_command_writes_json_tables_and_text(index, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index.save("i")
    line = json.loads(run(f"ask i {QUESTION}").out)
    assert line == asking.answers_record(papertag.ask(index, QUESTION))
    declined = run("ask i What do snails graze?")
    assert json.loads(declined.out)["answers"] == []
    assert "No answer was found in the 1 paper" in declined.err
    assert f"[default: {asking.MIN_SCORE}]" in " ".join(run("ask --help").out.split())

    for name in ["a.jsonl", "a.jsonl", "a.csv", "a.csv"]:  # an earlier output is replaced
        run(f"ask i {QUESTION} --year 2010- --out {name}")
    assert Path("a.csv").read_text("utf-8-sig").splitlines() == [
        "question,rank,answer,score,sentence,paper_id,title,year,venue,doi",
        f"{QUESTION},1,Astronomy,{line['answers'][0]['score']},Astronomy helps.,a,"
        "'=Moss\x1b[2J field,2020,V,10.1/a",
    ]
    run("ask i inflation --out a.csv", 2)
    assert "Astronomy" in Path("a.csv").read_text("utf-8")
    assert "must end in" in run("ask i moss --out a.docx", 2).err
    assert "--min-score must be" in run("ask i moss --min-score 2", 2).err

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = re.sub("\x1b\\[[0-9;]*m", "", run(f"ask i {QUESTION}").out)  # without styles
    parts = ["0.45  Astronomy", "=Moss\\x1b[2J", "0.37  Botany", '"We used Botany, mostly."']
    assert sorted(parts, key=shown.index) == parts
    assert "no paper fits the question, within the filters" in run("ask i snails --year 2020").out


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "neural" in run(f"ask {__file__} moss", 2).err


@pytest.mark.slow
def test_the_default_model_answers_and_declines():
    pytest.importorskip("torch")
    hub = pytest.importorskip("huggingface_hub")
    name, revision = asking.DEFAULT_MODEL.split("@")
    try:
        hub.hf_hub_download(name, "model.safetensors", revision=revision)
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    papers = [
        Paper("a", "A trial in 400 adults", "Simvastatin is a drug that lowers cholesterol."),
        Paper("b", "A dinosaur which lived in the Lower Cretaceous", "We describe Iguanodon."),
    ]
    index = papertag.build_index(papers, encoder="none")
    [answer] = papertag.ask(index, "Which drugs lower cholesterol?")
    assert (answer.text, answer.sentence) == ("Simvastatin", papers[0].abstract)
    declined = papertag.ask(index, "Who paid for the trial of simvastatin?")
    assert (declined, declined.papers_read) == ([], 1)
