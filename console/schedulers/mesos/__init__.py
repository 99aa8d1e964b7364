"""The scheduler protocol, for Mesos and its Marathon."""
