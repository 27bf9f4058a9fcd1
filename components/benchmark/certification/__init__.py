"""The whole benchmark of a candidate, its release checks, and its comparison with the champion."""
