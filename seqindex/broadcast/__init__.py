"""What turns recordings and live feeds into timelines of sound, each with its time of day.

The matching itself is in `search.detection`, and is handed in as a function.
"""
