"""Does the same work on many nodes, a few at a time, within what their apps can spare."""
