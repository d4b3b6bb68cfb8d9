"""Several indexes searched as one: each part answers alone, with statistics that all share."""
