"""Routes, the queue and hosting."""
