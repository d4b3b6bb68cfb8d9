"""Statistics that describe a span of frames."""
