"""Finding papers by a text or by an example: by words, by meaning and by citations."""
