"""A retailer's returns desk: paying refunds, giving goodwill credits, booking exchanges and settling returns."""
