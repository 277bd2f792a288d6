"""The motion of tissue from frame to frame."""
