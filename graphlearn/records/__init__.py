"""Any container to typed columns and back, and tables in chunks."""
