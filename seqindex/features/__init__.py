"""Audio and arrays become frames here."""
