"""The local viewer. Pages are rendered here, and one small script makes them lively."""
