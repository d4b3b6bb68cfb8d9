"""The built-in rerankers, registered through entry points as any other would be."""
