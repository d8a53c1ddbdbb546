"""Controllers to deploy, and the folder that they are saved in."""
