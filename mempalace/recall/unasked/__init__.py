"""What an agent is given without asking: at a prompt, a failure and a subagent's start."""
