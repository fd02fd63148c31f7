"""One reader a format. Each has `read(path, options)`, and is imported when a file needs it."""
