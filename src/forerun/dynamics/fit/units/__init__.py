"""Plant under thermostats, whose zones and meters are fitted together."""
