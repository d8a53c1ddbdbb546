"""A building's candidates, by replay or by the published ARX method."""
