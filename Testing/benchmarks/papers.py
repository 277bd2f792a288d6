"""Both papers' experiments, each on its own terms. This also draws the figures of docs/evidence/papers.md."""

from benchmarks import atlas_paper, levelset_paper

PAPERS = {"atlas": atlas_paper.main, "levelset": levelset_paper.main}


def main(*names):
    for name in names or PAPERS:
        PAPERS[name]()
