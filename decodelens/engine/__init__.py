"""From a request to a stream of events."""
