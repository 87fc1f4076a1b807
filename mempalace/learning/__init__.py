"""Has a language model read each session for the rules, facts, title and conclusion in it."""
