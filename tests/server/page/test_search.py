"""The search view, and the related papers under the one being reviewed."""

from playwright.sync_api import expect

import papertag
from papertag import Label, Paper, Vocabulary
from tests import planted
from tests.server.page.driving import MARKUP, serving, shows


def test_search_filter_and_follow_by_keyboard_with_no_model(browser, index_path, visit):
    index = papertag.load_index(index_path)

    def lists(found):
        assert found[0]
        expect(page.locator("#hits h4")).to_have_text([hit.title for hit in found[0]])

    def enter(label, text):
        page.locator("#find").get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")

    with serving([], indexes=[index_path]) as server:
        page = visit(server.url)
        expect(page.get_by_label("Search for")).to_be_focused()
        expect(page.locator("#views")).to_be_hidden()
        enter("Search for", "filler1")
        lists(index.search(["filler1"], top=20))
        page.click("#more-hits")
        expect(page.locator("#hit-20")).to_be_focused()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#found-heading")).to_be_focused()
        paper = index.paper(index.search(["filler1"], top=40)[0][20].id)
        lists(index.related([paper], top=20))
        enter("To year", "2018")
        lists(index.related([paper], top=20, years=(None, 2018)))
        page.reload()
        lists(index.related([paper], top=20, years=(None, 2018)))
        expect(page.locator("#found-heading")).to_have_text(f"Related to {paper.title}")
        page.go_back()
        lists(index.related([paper], top=20))
        page.go_back()
        expect(page.locator("#hit-20")).to_be_focused()

        enter("From year", "2005")
        enter("Tag", "botany")
        lists(index.search(["filler1"], top=20, years=(2005, None), tags=["botany"]))
        enter("Journal or conference", "nowhere")
        expect(page.locator("#spoken")).to_contain_text("nowhere")
        expect(page.locator("#hits li")).to_have_count(0)
        page.click("#unfilter")
        lists(index.search(["filler1"], top=20))

        enter("Search for", "lichen")
        expect(page.locator("#hits h4")).to_have_text(["<img src=x onerror=alert(1)> lichen"])
        expect(page.locator("#finder img")).to_have_count(0)
        link = "https://doi.org/10.1/%3Cimg/src%3Dx/onerror%3Dalert(1)%3E%3F%23"
        expect(page.get_by_text("Open at doi.org")).to_have_attribute("href", link)


def test_related_papers_and_a_synonym_in_both_tag_filters(browser, tmp_path, visit):
    botany = Label("T1", "botany", synonyms=["plant science"], parents=["science"])
    labels = Vocabulary(botany if label.id == "T1" else label for label in planted.vocabulary())
    model = papertag.train(planted.corpus(60), labels, method="parabel", threads=1)
    model.save(tmp_path / "m.papertag")
    papers = [Paper(f"p{n}", f"w{n}x1 alone", labels=[f"T{n}"]) for n in (1, 2)]
    papertag.build_index(papers, encoder="none").save(tmp_path / "unnamed.index")
    files = {"models": [tmp_path / "m.papertag"], "indexes": [tmp_path / "unnamed.index"]}
    with serving(**files, projects=tmp_path) as server:
        one = {"id": "one", "title": "One w1x1", "labels": ["T1"]}
        server.make_project([{"id": "two", "title": "Two w2x1"}, one])
        page = visit(server.link())
        expect(page.locator("#related-hits p")).to_have_text(["w2x1 alone"])
        page.keyboard.press("n")
        expect(page.locator("#related-hits p")).to_have_text(["w1x1 alone"])
        page.click("#related-more")
        expect(page.locator("#found-heading")).to_have_text("Related to One w1x1")
        page.reload()
        expect(page.locator("#found-heading")).to_have_text("Related to One w1x1")
        page.go_back()
        shows(page, "One")
        expect(page.locator("#verdict")).to_be_focused()
        page.keyboard.press("s")
        page.keyboard.type("alone")
        page.fill("#find [name=tag]", "plant science")
        page.keyboard.press("Enter")
        expect(page.locator("#hits h4")).to_have_text(["w1x1 alone"])

        page.goto(server.link(tag="plant science"))
        shows(page, "One")


def test_without_an_index_nothing_offers_a_search(server, visit):
    server.make_project()
    page = visit(server.link())
    shows(page, "Botany")
    page.keyboard.press("s")
    for part in ("#show-search", "#related", "#search-key", "#finder"):
        expect(page.locator(part)).to_be_hidden()


def test_asking_and_what_the_page_says_when_the_papers_have_nothing(
    browser, tiny_reader, tmp_path, visit
):
    papers = [
        Paper("b", "Moss fields", f"It rained. So 𝛼 {MARKUP} Botany helps. It dried.", year=2001),
        Paper("a", f"{MARKUP} moss fields", "Astronomy helps.", year=2020, doi="10.1/a"),
        Paper("s", "Snails graze lichen"),
    ]
    papertag.build_index(papers, encoder="none").save(tmp_path / "moss.index")

    def enter(label, text):
        page.locator("#find").get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")

    with serving([], indexes=[tmp_path / "moss.index"]) as server:
        page = visit(server.url)
        note = page.locator("#found-note")
        enter("Search for", "Which field has moss?")
        expect(page.locator("#hits mark")).to_have_text(["Astronomy", "Botany"])
        expect(page.locator(".answer-score")).to_have_text(["Score 0.45", "Score 0.37"])
        expect(page.locator("#hits blockquote").last).to_have_text(f"So 𝛼 {MARKUP} Botany helps.")
        expect(page.locator("#hits cite")).to_have_text([papers[1].title, "Moss fields"])
        expect(page.locator("#finder img")).to_have_count(0)
        enter("To year", "2010")
        expect(page.locator("#hits h4")).to_have_text(["Botany"])
        page.reload()
        expect(page.locator("#hits h4")).to_have_text(["Botany"])
        page.click("#search-instead")
        expect(page.locator("#hits h4")).to_have_text(["Moss fields"])
        enter("To year", "")
        expect(note).to_have_text("2 papers.")

        enter("Search for", "What do snails graze?")
        expect(note).to_have_text("No answer was found in the 1 paper nearest to the question.")
        page.get_by_label("Search for").fill("taxes on imported snails")
        page.click("#ask")
        expect(note).to_have_text("No answer: no paper fits the question.")
        page.get_by_label("Search for").fill(f"taxes on imported snails {'x' * 300}")
        page.click("#ask")
        expect(page.locator("#find input:invalid")).to_have_count(1)
        page.get_by_role("button", name="Find").click()
        expect(note).to_have_text("No paper fits this well. These are only the nearest.")
        expect(page.locator("#hits h4")).to_have_text(["Snails graze lichen"])
