"""`python -m epicardial_levelset`, for where the command is not on the path, as in Slicer's Python."""

from epicardial_levelset.command import main

if __name__ == "__main__":
    raise SystemExit(main())
