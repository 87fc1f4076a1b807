"""What every other folder uses: settings, types, errors, time, files, locks and processes."""
