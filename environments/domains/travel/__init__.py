"""A corporate travel desk: connecting flights, group ticketing and visa day counts."""
