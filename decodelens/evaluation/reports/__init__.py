"""Per-item results to metrics, tables and exports."""
