"""What is given back: search hits, the wake-up and digests."""
