"""What the readers of all agents share: telling formats apart, and reading files safely."""
