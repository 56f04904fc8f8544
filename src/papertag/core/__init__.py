"""The four nouns, metrics, errors and the model file."""
