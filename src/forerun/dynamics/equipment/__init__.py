"""One file for each kind of emitter, thermostat, source and fan: its forward function."""
