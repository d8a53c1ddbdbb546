"""What a zone's state does with the heat and the air that it gets."""
