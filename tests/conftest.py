import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)
