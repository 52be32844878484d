"""Presents what the experiments found: as text, as a CSV file of scores, and as a picture."""
