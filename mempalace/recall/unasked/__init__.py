"""What an agent is given without asking: at a prompt, a read, a failure and a subagent's start."""
