"""Files and frames, as each system saves them, opened as sheets of points."""
