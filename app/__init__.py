"""The application: its page, its hosting and its command line. Internal."""
