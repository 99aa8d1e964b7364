"""Makes the console match a set-up, and writes its own as one. It reads neither the disk nor the environment."""
