"""One decoder a file. common/registry.py lists them."""
