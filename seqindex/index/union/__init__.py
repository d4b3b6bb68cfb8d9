"""Several indexes searched as one: each part answers alone, by the standards of the whole."""
