"""`Dataset`, `Matrix` and their views. Nothing here knows a file format."""
