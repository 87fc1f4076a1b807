"""Each module is one benchmark: `python -m benchmarks.NAME`. See docs/benchmarks.md."""
