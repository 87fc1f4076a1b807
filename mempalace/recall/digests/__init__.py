"""Short accounts of sessions. They are derived, and each line points at a drawer."""
