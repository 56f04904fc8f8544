import papertag

RELEASED = """
    Corpus Entity Evaluation Evidence Label LabelTrees Model Paper PapertagError Suggestions Tag
    TaggedPaper Vocabulary build_dataset evaluate evaluate_tags fetch_openalex fetch_pubmed
    find_topics load read_papers read_tags read_vocabulary read_xmc run_study split_corpus
    stream_papers tag_shards train train_encoder write_papers write_tags write_vocabulary write_xmc
"""


def test_the_public_names_are_these_and_all_resolve():
    assert papertag.__all__ == RELEASED.split()
    assert [getattr(papertag, name).__name__ for name in papertag.__all__] == RELEASED.split()
