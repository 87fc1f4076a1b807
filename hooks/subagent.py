#!/usr/bin/env python3
"""Claude Code's SubagentStart hook, run from a checkout. See settings.example.json."""

import os
import sys

sys.path[0] = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))

from mempalace.hooks.runner import main

main(["subagent", *sys.argv[1:]])
