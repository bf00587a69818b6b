"""Gives each prediction its slices, and keeps it until it is counted."""
