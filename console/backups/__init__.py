"""Backups that either database can read.

A backup is gzipped JSON, one value on each line: a header, then for each table its description followed by lists of
rows, a checksum, and last an end mark. Credentials stay sealed, and the key is not in it.
"""
