"""A workspace's paths, settings and processes. Every other package of the pipeline builds on this one."""
