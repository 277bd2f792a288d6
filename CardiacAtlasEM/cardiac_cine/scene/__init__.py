"""Cines and results as MRML nodes, and what the two panels share. Only this package and the modules use Slicer."""
