"""A publisher's rights desk: selling territories, clearing editions and checking royalty statements."""
