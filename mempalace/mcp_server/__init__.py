"""The MCP server, through which Claude searches and adds to its memory."""
