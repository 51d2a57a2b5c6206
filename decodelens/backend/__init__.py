"""One transformers model behind the small protocol that methods see."""
