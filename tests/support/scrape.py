from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    """Parsed /metrics. Names are given without their prefix."""

    def __init__(self, text):
        self.text = text
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]

    def select(self, name, /, **labels):
        return [
            sample
            for sample in self.samples
            if sample.name == f"auc_monitor_{name}" and labels.items() <= sample.labels.items()
        ]

    def value(self, name, /, **labels):
        """The value of the one matching series, or None if there is none."""
        samples = self.select(name, **labels)
        assert len(samples) <= 1, samples
        return samples[0].value if samples else None

    def total(self, name, /, **labels):
        """Like `value`, for a model's total stream."""
        return self.value(name, version="", segment="", **labels)

    def sum(self, name, /, **labels):
        return sum(sample.value for sample in self.select(name, **labels))
