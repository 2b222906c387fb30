"""What a method may see, and how it is scored."""
