"""The YAML file that `moorage apply` reads and `moorage export` writes. The console knows its fields."""
