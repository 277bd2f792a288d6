"""Cines and results as MRML nodes. Only this package, `ui` and the two module files use Slicer."""
