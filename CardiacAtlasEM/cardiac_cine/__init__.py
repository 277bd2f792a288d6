"""What both modules share: the cine type, readers and writers, measurements, workflows and panels."""

__version__ = "0.3.0"
