"""Many clips, or one long render, on a Dask cluster."""
