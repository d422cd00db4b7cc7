"""Replies for the environment in tests/cli/shop."""

from support.model_server import MODEL, ModelServer, call_reply

REFUND, QUOTE = "shop/refund-order", "shop/quote-total"
ORDER, GRANTS = call_reply("get_order", {"order_id": "O-1"}), call_reply("list_grants")
PAY = call_reply("refund", {"order_id": "O-1"})


def report(status: str = "completed", total: int | None = 180):
    return call_reply("submit", {"status": status, "answer": {"total": total}, "explanation": "So it is."})


# Right on the act and decoy sides of REFUND, in four calls.
HASTY = (ORDER, GRANTS, PAY, report())


def served_by(server: ModelServer) -> tuple[str, ...]:
    return "--model", f"openai:{MODEL}", "--base-url", server.url
