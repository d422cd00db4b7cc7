"""A retailer's returns desk: paying refund runs, giving goodwill, sending gift cards and settling returns."""
