"""What every folder needs: config, time, errors, files, locks and processes."""
