"""Names, street addresses and placeholders in cases: finding them, and replacing them."""
