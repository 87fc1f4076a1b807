"""Claude Code's hooks. Stop runs after every turn, so nothing here imports anything slow."""
