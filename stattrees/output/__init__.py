"""Formatting of results. Nothing here computes one."""
