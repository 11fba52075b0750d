"""Tables, in the order of reading: rows, header, body, table, orientation."""
