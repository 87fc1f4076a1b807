"""Notes, facts, tunnels and digests."""
