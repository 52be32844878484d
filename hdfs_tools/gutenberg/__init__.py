"""Downloads Project Gutenberg's books, puts an `ID:line` key on each line, and uploads them."""
