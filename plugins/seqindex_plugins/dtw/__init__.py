"""The DTW rerankers."""
