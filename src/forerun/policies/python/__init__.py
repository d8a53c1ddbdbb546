"""Users' Python policies: compiled where they can be traced, and run as they are elsewhere."""
