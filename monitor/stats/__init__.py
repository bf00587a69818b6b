"""The arithmetic: arrays in, numbers out."""
