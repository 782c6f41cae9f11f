"""Figures in matplotlib. None of them touches pyplot or leaves a setting changed."""
