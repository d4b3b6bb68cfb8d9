"""The reranker contract, the loader of plugins, and the loop that drives them."""
