"""herakit's overhead beside that of its peers. `make bench` runs it; docs/performance.md has the method."""
