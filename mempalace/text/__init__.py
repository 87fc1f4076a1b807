"""Text without context: chunking, index terms, sentences, rooms and dates."""
