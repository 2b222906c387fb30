"""A model put to use on a user's own rows and images."""
