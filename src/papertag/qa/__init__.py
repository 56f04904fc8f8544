"""Answering questions: by choosing, with a knowledge graph, or by quoting a text."""
