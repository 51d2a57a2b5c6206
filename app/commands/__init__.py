"""One module for each command. Each imports the heavy libraries only once it runs."""
