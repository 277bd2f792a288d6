"""`python -m atlas_em`, for where the command is not on the path, as in Slicer's Python."""

from atlas_em.command import main

if __name__ == "__main__":
    raise SystemExit(main())
