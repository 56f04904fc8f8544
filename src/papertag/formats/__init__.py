"""Papers, vocabularies and tags in files: one module a format."""
