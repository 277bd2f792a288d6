"""What both modules share: the cine type, readers and writers, the heart finder and the measurements."""

__version__ = "0.1.0"
