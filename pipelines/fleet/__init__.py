"""Running several workspaces at once."""
