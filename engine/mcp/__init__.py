"""The Model Context Protocol, through its official SDK. Call `extras.require("mcp")` before importing from here."""
