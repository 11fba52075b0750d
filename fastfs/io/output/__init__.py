"""Tables and text, written for files, spreadsheets and terminals."""
