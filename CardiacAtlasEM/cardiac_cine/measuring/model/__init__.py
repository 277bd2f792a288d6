"""What is read off the fitted heart: its surfaces, their outlines, the `model_` values, and its checks."""
