"""The jobs of child processes: the checkpoint, the detached mine, learning and the purge."""
