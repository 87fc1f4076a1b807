"""The jobs that run in child processes: the checkpoint, the detached mine and the purge."""
