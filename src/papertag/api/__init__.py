"""Whole jobs, from files to results: what `papertag` exports and the commands call."""
