"""What the plant is: as the study states it, or as the log shows it."""
