"""Each kind of plant, wired to the signals of a log."""
