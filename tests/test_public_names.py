import papertag

RELEASED = """
    Corpus Entity Evaluation Evidence Label LabelTrees Model Paper PapertagError Suggestions Tag
    TaggedPaper Vocabulary evaluate evaluate_tags load read_papers read_tags read_vocabulary
    stream_papers train write_papers write_tags write_vocabulary
"""


def test_the_public_names_are_these_and_all_resolve():
    assert papertag.__all__ == RELEASED.split()
    assert [getattr(papertag, name).__name__ for name in papertag.__all__] == RELEASED.split()
