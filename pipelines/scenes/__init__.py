"""A scene's own workspace, stages and flow. A robot's workspace pays nothing for them."""
