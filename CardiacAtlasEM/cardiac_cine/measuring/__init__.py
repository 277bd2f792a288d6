"""From labels to the numbers of a cardiac MR report."""

from cardiac_cine.measuring.measurements import Choices, Measurements
from cardiac_cine.measuring.summary import measure

__all__ = ["Choices", "Measurements", "measure"]
