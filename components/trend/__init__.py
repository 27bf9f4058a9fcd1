"""How a robot changes over weeks: each part's severity and each sensor's drift, by day or by run."""
