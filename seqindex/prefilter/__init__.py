"""Vectors derived from stored frames, and the Faiss segments that pick candidates by them."""
