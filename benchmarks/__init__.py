"""Measurements that the docs publish. Each package here has a `make bench-...` target."""
