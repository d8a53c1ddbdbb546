"""Time stamps, clocks, and the regular grid that a log is put on."""
