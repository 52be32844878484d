"""What only the three analyses need: their records, made-up input and charts."""
