"""The things that a text says are visible, their support, and where the models looked."""
