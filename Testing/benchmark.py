"""Measure accuracy and speed on the real studies in the folder that CARDIAC_DATA names."""

import argparse
import importlib

from support import real_data

NAMES = (
    "accuracy",
    "base",
    "basal_slice",
    "robustness",
    "stages",
    "postprocessing",
    "papillary",
    "adaptation",
    "long_axis",
    "strain",
    "heart",
    "levelset",
    "papers",
    "checks",
    "heart_checks",
    "review",
    "compare",
    "cohort_pages",
    "peers",
    "speed",
    "desktop",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument(
        "methods",
        nargs="*",
        help="for accuracy and robustness: learned, atlas, published; for review: a seed; for papers: atlas, levelset; "
        "for strain: peers; for peers: one Sunnybrook study; for heart: acdc, phantom, biv-me, studies; "
        "for speed: commands, slicer, growth, others",
    )
    options = parser.parse_args()
    if real_data.FOLDER is None:
        parser.error("set CARDIAC_DATA to the folder of real studies")
    importlib.import_module(f"benchmarks.{options.name}").main(*options.methods)
