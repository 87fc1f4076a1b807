"""Turns a file's bytes into text, in whichever common encoding it was saved."""

# Given every encoding to choose from, a detector takes a short Windows-1252 text for a rarer one.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def encoding_of(data: bytes) -> str:
    """Guess the encoding of some bytes, falling back on UTF-8."""
    import chardet  # takes a tenth of a second to load, and most mines do not need it

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    return (found["encoding"] or "utf-8").lower()  # it names none for text full of colour codes


def as_text(data: bytes) -> str:
    """Decode bytes in their guessed encoding, replacing any that do not fit it."""
    return data.decode(encoding_of(data), "replace")
