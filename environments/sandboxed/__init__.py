"""Environments whose code runs only in the sandbox.

The host builds an ordinary Environment of stand-ins, each of which calls the real function in a worker.
So the certifier, the grader and the simulated agent stay outside, where that code cannot tamper with them.
"""
