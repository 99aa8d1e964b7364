"""Adding, editing and removing clusters, and reading their sandboxes and logs."""
