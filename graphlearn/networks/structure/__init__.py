"""Finding the graph that records support."""
