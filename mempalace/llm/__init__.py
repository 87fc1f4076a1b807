"""An optional language model: its settings, its server and its client."""
