"""Carry a user's correction from one frame to the others."""
