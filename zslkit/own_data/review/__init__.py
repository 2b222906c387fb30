"""The review page: one HTML file on which a user checks the answers, and corrects them."""
