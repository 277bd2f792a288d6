"""The structures, the label sets that they form, and what the values in a label file mean."""
