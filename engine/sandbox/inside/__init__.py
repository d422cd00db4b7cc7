"""The code that runs within a sandbox. The host names these modules and never imports them."""
