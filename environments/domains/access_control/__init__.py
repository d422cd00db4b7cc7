"""An access desk: requests through nested groups, separation of duties, offboarding and account reviews."""
