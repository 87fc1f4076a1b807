"""The one file that is the truth. All SQL lives in this package."""
