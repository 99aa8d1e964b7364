"""Commands run from another machine: `client` is its side, and the rest is the console's."""
