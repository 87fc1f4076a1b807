"""One script for each format. docs/schema.sql shows the tables that they add up to."""
