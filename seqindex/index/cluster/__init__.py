"""An index whose shards lie on the workers of a Dask cluster."""
