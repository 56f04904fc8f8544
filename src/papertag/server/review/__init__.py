"""The page on which people review tags, and the routes that only it uses."""
