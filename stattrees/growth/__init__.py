"""One splitter, one partition step, and the drivers that call them."""
