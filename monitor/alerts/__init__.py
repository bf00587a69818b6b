"""Sequential tests that decide when a model has become worse. See docs/alerts.md."""
