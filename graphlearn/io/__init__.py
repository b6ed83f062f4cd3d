"""Tables, graph files and model files."""
