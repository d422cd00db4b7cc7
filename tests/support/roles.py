"""Scripted replies for the analyst and the optimizer."""

import json
import re

TRACING = """Trace every value.

**harness.toml**
```toml
[tracing]
```
````python hooks.py
def observe(episode, call, result):
    episode.state["seen"] = episode.state.get("seen", 0) + 1
````
"""


def is_analyst(body):
    return body["messages"][0]["content"].startswith("You are the analyst.")


def analysis_of(body):
    """One group for each side, of all the episodes that the request shows."""
    sides = {}
    for label, side in re.findall(r'<episode label="(\w+)" side="(\w+)"', body["messages"][0]["content"]):
        sides.setdefault(side, []).append(label)
    words = {
        "name": "Guesses",
        "explanation": "It fills gaps.",
        "remedy": "Trace values.",
        "challenge": "Gaps.",
    }
    return f"My view: {json.dumps({'groups': [{**words, 'episodes': labels} for labels in sides.values()]})}"
