"""The page's Gradio layout."""
