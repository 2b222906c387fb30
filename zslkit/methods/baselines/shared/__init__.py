"""What several comparison methods have in common."""
