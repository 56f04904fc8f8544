"""OAG-BERT: one masked language model over a paper's text and its named entities."""

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
METADATA = ("venue", "authors")
