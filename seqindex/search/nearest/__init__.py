"""The searches that have no confidence, and rank spans or whole sequences by a reranker's distance."""
