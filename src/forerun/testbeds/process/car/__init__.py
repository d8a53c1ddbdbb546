"""The car of Le, Voloshin and Yue (2019)."""
