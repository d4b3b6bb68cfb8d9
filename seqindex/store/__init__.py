"""The folder that is an index: LMDB holds the truth, and files beside it hold what is derived."""
