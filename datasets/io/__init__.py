"""Reading and writing of tables: files, options, filters and unparsed cells."""
