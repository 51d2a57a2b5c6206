"""What the decoders share."""
