"""What our child processes run: the checkpoint, the detached mine and the purge."""
