"""`evalcore mcp`: the Suite API for coding agents, over the Model Context Protocol."""
