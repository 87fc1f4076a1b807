"""`fix`: finds what was tried when an error occurred before."""
