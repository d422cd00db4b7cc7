"""Environments: the authoring API, evidence, grading, certification, suites and the simulated agent."""
