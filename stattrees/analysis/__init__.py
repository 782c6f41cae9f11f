"""Studies: a fitted model together with its rows."""
