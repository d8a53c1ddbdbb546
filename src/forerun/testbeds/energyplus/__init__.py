"""Building models for EnergyPlus, and the engine that steps them."""
