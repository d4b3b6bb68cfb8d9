"""Results as tables, JSON, CSV, Audacity labels and audio files."""
