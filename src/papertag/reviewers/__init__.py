"""Scoring reviewers for submissions, finding their conflicts, and assigning them."""
