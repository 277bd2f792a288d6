"""What the two panels share."""
