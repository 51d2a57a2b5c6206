"""The OpenAI-compatible routes. docs/openai.md describes them."""
