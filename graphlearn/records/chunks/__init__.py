"""Records in chunks, from memory, a stream or Dask, and the passes over them."""
