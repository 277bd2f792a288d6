"""Learn how a centre's contours differ from the network's, and draw later studies in that way."""
