"""The user's standing rules: finds them in prompts, and lists, adds, pins and retires them."""
