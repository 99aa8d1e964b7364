"""Starts, stops and reboots a cloud's servers."""
