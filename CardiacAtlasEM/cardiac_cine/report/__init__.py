"""The HTML pages: a study's report, a cohort's review, and a comparison. All work offline."""
