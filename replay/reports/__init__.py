"""Reports: runs as one file of HTML, Markdown or CSV. They are made from the log alone, and run no code."""
