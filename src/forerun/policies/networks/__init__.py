"""The networks that forerun trains."""
