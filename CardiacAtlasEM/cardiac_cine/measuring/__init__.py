"""From labels to the numbers of a cardiac MR report."""

from cardiac_cine.measuring.summary import Choices, Measurements, measure

__all__ = ["Choices", "Measurements", "measure"]
