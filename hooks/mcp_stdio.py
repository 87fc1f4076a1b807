#!/usr/bin/env python3
"""The MCP server, run from a checkout by the plugin."""

import os
import sys

sys.path[0] = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))

from mempalace.cli.app import run

sys.exit(run(["mcp", *sys.argv[1:]]))
