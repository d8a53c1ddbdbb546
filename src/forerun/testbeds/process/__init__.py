"""Decision processes whose true costs are known."""
