"""Writes the join as a Flink SQL job, for traffic that one machine cannot join."""
