"""The parts of `Palace`, and the jobs that run in child processes."""
