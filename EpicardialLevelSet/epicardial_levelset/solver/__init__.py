"""Minimise the energy, and turn the resulting contours into images."""
