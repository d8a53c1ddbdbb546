"""The prototype buildings that come with EnergyPlus, read from its wheel and changed in memory."""
