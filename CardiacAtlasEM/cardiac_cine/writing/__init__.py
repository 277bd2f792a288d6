"""Results, tables and model files to disk."""
