"""The fitted tree: plain arrays, and what is read from them."""
