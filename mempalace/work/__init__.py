"""The work record: commits, pull requests, tasks and commands. `log`, `why`, `how` and `fix`."""
