"""Reading and writing: formats, stores, tables, sheets, text, and other libraries' objects."""
