"""The simulated agent. It shows that the machinery works, and says nothing about any real model."""
