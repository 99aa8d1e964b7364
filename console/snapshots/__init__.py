"""Takes, restores and deletes snapshots of volumes."""
