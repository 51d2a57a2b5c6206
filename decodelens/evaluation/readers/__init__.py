"""Benchmarks' files and users' tables to items."""
