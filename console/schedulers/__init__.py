"""What a scheduler must do for the console, and how Mesos and Kubernetes each do it."""
