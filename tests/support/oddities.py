"""For putting a value of the wrong kind anywhere in a record."""

ODD = [None, True, -1, 1e300, 10**30, "", "x", "\ud800", [], [[]], [{}], {}, {"type": {}}]


def places(value):
    """Each container within a value, once with each of its keys."""
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)
