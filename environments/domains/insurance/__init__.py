"""Property claims: cover and endorsements, adjusters, lenders and settlement authority."""
