"""The package version. It is part of every episode's identity, so an upgrade never meets a stale verdict."""

VERSION = "0.1.0"
