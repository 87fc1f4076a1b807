"""Search: reads a query, finds candidates by keyword and by meaning, and ranks them."""
