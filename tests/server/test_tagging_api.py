import json
import re

import pytest

import papertag
from papertag.errors import Option
from papertag.io.papers.jsonl import encode_papers
from papertag.server import tagging_api
from tests import planted

TAG = "/api/models/planted/tag"
JSON = {"content-type": "application/json"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top": 2, "explain": True},
        {"min_score": 0.5, "ancestors": True},
        {"precision": 0.8},
        {"branches": ["botany", "T2"], "exclude": ["T2"]},
        {"levels": [2], "exclude_branches": ["T0"]},
    ],
)
def test_tags_are_those_of_the_tags_file(api, planted_path, options, tmp_path):
    papers = planted.corpus(150, seed=1)  # several turns
    records = list(map(json.loads, encode_papers(papers)))
    result = api.post(TAG, json={"papers": records, **options}).json()
    tagging_api.TaggedPapers.model_validate(result)
    for tag in (tag for paper in result["papers"] for tag in paper["tags"]):
        above = [] if tag["id"] == "science" else [{"id": "science", "name": "Natural science"}]
        assert tag.pop("path") == above
    papertag.write_tags(papertag.load(planted_path).tag(papers, **options), tmp_path / "t.jsonl")
    expected = (tmp_path / "t.jsonl").read_bytes().splitlines()
    assert result["papers"] == list(map(json.loads, expected))
    assert any(paper["tags"] for paper in result["papers"])


def test_ids_may_be_missing_or_repeated(api):
    papers = [{"Title": "w1x1"}, {"ID": 7, "text": "w2x1"}, {"id": "7", "title": "w3x1"}, {}]
    result = api.post(TAG, json={"papers": papers, "top": 1}).json()["papers"]
    assert [paper["id"] for paper in result] == ["request:1", "7", "7", "request:4"]
    assert [tag["id"] for paper in result for tag in paper["tags"]] == ["T1", "T2", "T3"]
    assert result[3]["reason"].startswith("the paper has no title")


def test_no_papers_get_an_empty_list(api):
    assert api.post(TAG, json={"papers": []}).json() == {"papers": []}


BAD_BODIES = {
    "empty": (b"", "the body"),
    "cut short": (b'{"papers": [', "not valid JSON"),
    "list": (b"[]", "must be a JSON object"),
    "NaN": (b'{"papers": [], "min_score": NaN}', "not valid JSON"),
    "infinity": (b'{"papers": [], "min_score": 1e999}', "not valid JSON"),
    "surrogate": (rb'{"papers": [{"title": "\ud800"}]}', "surrogate"),
    "not UTF-8": (b'{"papers": [{"title": "\xe9"}]}', "UTF-8"),
    "NUL": (rb'{"papers": [{}, {"title": "a\\\u0000"}]}', "paper 2: it holds a NUL"),
    "huge top": (b'{"papers": [], "top": 1%s}' % (b"0" * 30), '"top"'),
    "huge level": (b'{"papers": [], "levels": [9223372036854775808]}', '"levels[0]"'),
    "huge year": (b'{"papers": [{"year": 99999999999}]}', 'paper 1: "year"'),
    "deep": (b'{"papers": [{"a": %s}]}' % (b"[" * 150 + b"]" * 150), "nests deeper"),
    "deeper": (b'{"papers": [{"a": %s}]}' % (b"[" * 900 + b"]" * 900), "nests deeper"),
    "deepest": (b"[" * 100_000, "not valid JSON"),
    "no papers": (b"{}", '"papers": Field required'),
    "text for a paper": (b'{"papers": ["a"]}', "paper 1: it must be a JSON object"),
    "text for a list": (b'{"papers": [{"authors": "a"}]}', '"authors" must be a list'),
    "true for a number": (b'{"papers": [], "top": true}', '"top"'),
    "misspelt": (b'{"papers": [], "limit": 3}', '"limit" is not a known key'),
    "threads": (b'{"papers": [], "threads": 999}', '"threads" is not a known key'),
    "unknown label": (b'{"papers": [], "branches": ["x"]}', "no label with the id or name 'x'"),
    "two cut-offs": (b'{"papers": [], "min_score": 0.1, "precision": 0.5}', "not both"),
    "many papers": (b'{"papers": [%s{}]}' % (b"{}," * 256), "at most 256"),
    "long text": (b'{"papers": [{"text": "%s"}]}' % (b"a" * 2_000_000), "limit of 2 MB"),
    "many references": (b'{"papers": [{"references": [%s1]}]}' % (b"1," * 10_000), "10,000"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_gets_its_cause(api, problem_detail, case):
    body, expected = BAD_BODIES[case]
    assert expected in problem_detail(api.post(TAG, content=body, headers=JSON))


def test_an_option_in_an_error_is_worded_as_a_request_field(api, problem_detail, monkeypatch):
    def refuse(*_, **__):
        raise papertag.PapertagError("lower ", Option("min_score"), " or add ", Option("top", 3))

    monkeypatch.setattr(papertag.Model, "tag", refuse)
    assert problem_detail(api.post(TAG, json={"papers": []})) == 'lower "min_score" or add "top": 3'


def test_text_about_nul_is_text(api):
    assert api.post(TAG, json={"papers": [{"title": r"What \u0000 means"}]}).status_code == 200


def test_other_bad_requests(api, problem_detail):
    assert "application/json" in problem_detail(api.post(TAG, data={"papers": "[]"}), 415)
    compressed = {"content-encoding": "gzip"}
    assert "compressed" in problem_detail(
        api.post(TAG, json={"papers": []}, headers=compressed), 415
    )
    tiny_values = b'{"papers": [{"a": [%s0]}]}' % (b"[]," * 500_000)
    assert "brackets" in problem_detail(api.post(TAG, content=tiny_values, headers=JSON), 413)
    assert "'planted'" in problem_detail(
        api.post("/api/models/other/tag", json={"papers": []}), 404
    )
    assert "no GET /api/other" in problem_detail(api.get("/api/other"), 404)
    assert "no GET" in problem_detail(api.get(TAG), 405)
    labels = "/api/models/planted/labels"
    assert '"query"' in problem_detail(api.get(labels))
    assert '"top"' in problem_detail(api.get(f"{labels}?query=a&top={'9' * 5000}"))
    assert "UTF-8" in problem_detail(api.get(f"{labels}?query=%ff"))
    assert "NUL" in problem_detail(api.get(f"{labels}?query=%00"))


def test_model_information(api, planted_path):
    expected = {"name": "planted", "explains": True, **papertag.load(planted_path).info()}
    expected["likely_score"] = 0.4  # as in the files of `papertag tag`
    assert api.get("/api/models/planted").json() == expected
    assert api.get("/api/models").json() == {"models": [expected]}
    assert expected.keys() == tagging_api.ModelInfo.model_fields.keys()


def test_label_search(api):
    path = [{"id": "science", "name": "Natural science"}]
    found = api.get("/api/models/planted/labels?query=KASVI").json()
    assert found["labels"] == [
        {"id": "T1", "name": "botany", "matched": "kasvitiede", "path": path}
    ]


def test_the_docs_page_shows_every_route_and_stands_alone(api):
    page, paths = api.get("/docs").text, api.get("/openapi.json").json()["paths"]
    assert "/api/models/{name}/tag" in paths
    assert all(re.match("/(api|v1)/", path) and path in page for path in paths)
    assert "exclude_branches" in page
    assert not re.search("//|<script|src=", page)
    assert set(re.findall('href="#(.+?)"', page)) <= set(re.findall('id="(.+?)"', page))


def test_papers_are_cleaned_as_those_of_a_file_are(api, monkeypatch):
    seen, tag = [], papertag.Model.tag

    def recording_tag(model, papers, **options):
        seen.extend(papers)
        return tag(model, papers, **options)

    monkeypatch.setattr(papertag.Model, "tag", recording_tag)
    papers = [
        {"title": "<i>w1x1</i>", "doi": "https://doi.org/10.1000/ABC", "keywords": ["N/A", "moss"]},
        {"title": "w1x1", "abstract": "[No abstract available]", "doi": "N/A"},
        {"title": "w1x1", "references": ["doi:10.1000/ABC"], "keywords": [{"score": 1}]},
    ]
    assert api.post("/api/models/planted/tag", json={"papers": papers}).status_code == 200
    form = {"text": "w1x1", "metadata_doi": "N/A"}
    assert api.post("/v1/projects/planted/suggest", data=form).status_code == 200
    assert [paper.doi for paper in seen] == ["10.1000/abc", None, None, None]
    assert (seen[0].title, list(seen[0].keywords), seen[1].abstract) == ("w1x1", ["moss"], None)
    assert list(seen[2].references) == ["10.1000/abc"]


def test_every_field_reaches_the_model_and_its_expectations_come_back(api, monkeypatch):
    received = []

    def tag(self, papers, **options):
        received.extend(papers)
        tags = [papertag.Tag("T1", "botany", 0.8)]
        return [papertag.TaggedPaper("1", tags, expected_precision=0.8, expected_recall=0.4)]

    monkeypatch.setattr(papertag.Model, "tag", tag)
    record = {"id": "1", "body": "Moose\r\n" * 100_000, "keywords": ["Moos"], "language": "de"}
    [result] = api.post(TAG, json={"papers": [record]}).json()["papers"]
    [paper] = received
    assert paper.body.split("\n") == ["Moose"] * 100_000
    assert (paper.keywords, paper.language) == (["Moos"], "de")
    assert (result["expected_precision"], result["expected_recall"]) == (0.8, 0.4)
