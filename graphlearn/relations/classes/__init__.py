"""What each column is: a node of the graph, resolved against the records."""
