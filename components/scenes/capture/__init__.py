"""A scene as it was recorded: its description, its cameras and their footage."""
