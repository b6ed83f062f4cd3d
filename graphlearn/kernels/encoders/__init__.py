"""Kernels whose features are an encoder's vectors, which are too costly to work out twice."""
