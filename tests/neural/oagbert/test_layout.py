import pytest

from papertag import Corpus, Entity, Paper
from papertag.neural.oagbert.layout import Entities, Layout, SpanType

TEXT = (SpanType.TEXT, [5, 6, 7])
ENTITIES = [(SpanType.VENUE, [8, 9]), (SpanType.AUTHOR, [10, 11])]


def test_types_and_both_positions():
    layout = Layout.of([TEXT, *ENTITIES], 512)
    assert layout.tokens.tolist() == [5, 6, 7, 8, 9, 10, 11]
    assert layout.types.tolist() == [0, 0, 0, 2, 2, 1, 1]
    assert layout.spans.tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert layout.offsets.tolist() == [0, 1, 2, 0, 1, 0, 1]


def test_empty_spans_take_no_number_and_the_last_is_cut():
    layout = Layout.of([(SpanType.TEXT, []), *ENTITIES, (SpanType.FIELD, [12])], 3)
    assert (layout.tokens.tolist(), layout.spans.tolist()) == ([8, 9, 10], [0, 0, 1])


@pytest.mark.parametrize(("room", "lengths"), [(0, [20]), (3, [17, 2, 1]), (64, [16, 2, 2])])
def test_a_long_text_leaves_only_the_room_that_metadata_needs(room, lengths):
    layout = Layout.of([(SpanType.TEXT, [5] * 99), *ENTITIES], 20, room)
    assert layout.span_lengths.tolist() == lengths


def test_frequent_entities_are_written_by_name_or_else_by_id():
    def paper(number):
        authors = [Entity("a1")]
        if number < 4:  # eight mentions, but on only four papers
            authors += [Entity("rare", "Rare")] * 2
        venue = Entity("v1", "Nature" if number == 3 else None)
        return Paper(str(number), "Title", "Text", venue=venue, authors=authors)

    papers = Corpus(map(paper, range(5)))
    spans = Entities.fit(papers, ["authors", "venue"], 5).spans(papers)
    text = (SpanType.TEXT, "Title Text")
    expected = [text, (SpanType.VENUE, "Nature"), (SpanType.AUTHOR, "a1")]
    assert [(span.type, span.text) for span in spans[0]] == expected
    assert Entities.fit(papers, [], 5).spans(papers)[0] == [(*text, None)]
