"""What we do at an agent's events. Stop runs after every turn, so nothing slow is imported."""
