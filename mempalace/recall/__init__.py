"""What agents are told of earlier sessions: the wake-up, recall at hooks, and the handoff."""
