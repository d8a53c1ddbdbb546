"""The lake of Le, Voloshin and Yue (2019)."""
