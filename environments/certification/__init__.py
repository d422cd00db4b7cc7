"""Checks by program that one side of a pair can be solved and the other cannot."""
