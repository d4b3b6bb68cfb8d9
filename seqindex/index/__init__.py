"""The three kinds of index. Start reading at `searchable.py`."""
