"""Facts with dates, and the tunnels that link rooms."""
