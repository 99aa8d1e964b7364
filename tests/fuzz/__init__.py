"""Seeded fuzzing of every parser that we wrote. `parsers.py` lists them."""
