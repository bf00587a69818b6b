"""The state directory. See CONTRIBUTING.md."""
