"""The page that shows what the benchmark found."""
