"""`similar` on audio. Start at `similar.py`."""
