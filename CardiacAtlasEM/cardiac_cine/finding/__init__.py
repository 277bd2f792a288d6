"""Find the heart with no network and no hint: rings give candidates, and outlines are refitted from each."""
