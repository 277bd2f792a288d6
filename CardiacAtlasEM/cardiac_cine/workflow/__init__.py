"""Whole jobs, from files to files: a study, a dataset, a cohort, and what the two commands share."""
