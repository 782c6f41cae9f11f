"""Test statistics, tail probabilities and survival curves. Nothing here knows of trees."""
