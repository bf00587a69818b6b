"""Drafts a config from a sample of the topics."""
