"""Turns what a person typed or clicked into a draft of a silence. `console.findings.silencing` stores it."""
