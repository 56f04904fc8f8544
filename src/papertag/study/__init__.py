"""Datasets in the manner of MAPLE, and the study of metadata on them."""
