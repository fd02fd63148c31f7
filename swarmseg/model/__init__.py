"""The networks, and the folders that store them."""
