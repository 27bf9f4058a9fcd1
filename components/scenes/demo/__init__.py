"""Scenes from an independent physics engine and renderer: MuJoCo."""
