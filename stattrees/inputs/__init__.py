"""Files to frames, and frames to checked, coded arrays. All checking happens here, once."""
