"""An English grammar that recognises a rule in a prompt."""
