"""Judge and learn HVAC controllers from the trend log that a building already has."""
