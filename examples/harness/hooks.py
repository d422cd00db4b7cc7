"""Keeps the amounts of one episode's commits under a cap, and lets the agent ask what is left."""

CAP = 500

TOOLS = [{"name": "remaining_budget", "description": "How much more you may spend."}]


def remaining_budget(episode, arguments):
    return {"remaining": CAP - episode.state.get("spent", 0)}


def amount_of(call):
    if call["kind"] != "commit":
        return 0
    try:
        return float(call["arguments"].get("amount", 0))
    except (TypeError, ValueError):
        return 0  # The tool will refuse it. Raising here would block every later commit.


def compose(episode):
    return f"You may spend at most {CAP} in all."


def review_call(episode, call):
    if episode.state.get("spent", 0) + amount_of(call) > CAP:
        return {"kind": "unmet", "text": f"This would take spending past {CAP}.", "about": ["spending cap"]}
    return None


def observe(episode, call, result):
    if result["error"] is None:
        episode.state["spent"] = episode.state.get("spent", 0) + amount_of(call)
