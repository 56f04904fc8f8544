"""Text and metadata turned into numbers."""
