"""One writer a format. Each has `write(path, volume, labels)`, and is imported when a file needs it."""
