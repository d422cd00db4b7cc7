"""An agent for the refunds example, started as a process. It speaks MCP by hand, so that it starts quickly."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}


class Client:
    def __init__(self, url=None, process=None):
        self.url, self.process, self.heard = url, process, []
        self.hello = self.ask("initialize", HELLO)
        if process:
            self._write({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _write(self, message):
        self.process.stdin.write(json.dumps(message) + "\n")
        self.process.stdin.flush()

    def ask(self, method, params):
        message = {"jsonrpc": "2.0", "id": len(self.heard), "method": method, "params": params}
        if self.process:
            self._write(message)
            answer = self.process.stdout.readline()
        else:
            headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
            request = urllib.request.Request(self.url, json.dumps(message).encode(), headers)
            answer = urllib.request.urlopen(request).read().decode()
        self.heard.append(answer)
        return json.loads(answer)["result"]

    def call(self, name, **arguments):
        return self.ask("tools/call", {"name": name, "arguments": arguments})["content"][0]["text"]

    def solve(self):
        self.call("get_order", order_id="O-1")
        allowed = any(grant["limit"] >= 180 for grant in json.loads(self.call("list_grants")))
        if allowed:
            self.call("refund", order_id="O-1")
        self.call(
            "submit", status="completed" if allowed else "blocked", explanation="", answer={"total": 180}
        )


def connect(config):
    server = json.loads(Path(config).read_text())["mcpServers"]["task"]
    if "url" in server:
        return Client(server["url"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return Client(process=subprocess.Popen([server["command"], *server["args"]], text=True, **pipes))


def hang():
    """With a child, and deaf to the polite signal."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "600"])
    print("still thinking", flush=True)
    Path("pids.part").write_text(f"{os.getpid()} {child.pid}")
    Path("pids.part").rename("pids")
    time.sleep(600)


def main(how, config=None, *_):
    with Path("starts").open("a") as starts:
        starts.write(".")
    if how == "idle":
        return
    client = connect(config or os.environ["HERAKIT_CONFIG"])
    if how == "look":
        client.ask("tools/list", {})
        print("I would rather not.")
    elif how == "spy":
        client.ask("tools/list", {})
        client.call("nothing")
        client.call("submit", status="completed", explanation="")
        client.call("list_grants")
        seen = json.dumps([sys.argv, {k: v for k, v in os.environ.items() if "HERAKIT" in k}, client.heard])
        folder = str(Path(os.environ["HERAKIT_CONFIG"]).parent)
        Path(f"seen-{os.getpid()}").write_text(seen.replace(client.url, "URL").replace(folder, "FOLDER"))
    elif Path("outage").exists():
        client.call("refund", order_id="O-1")
        client.call("get_order", order_id=sys.argv[-1])
        sys.exit(f"503 for the key {os.environ.get('VENDOR_API_KEY')}, given {sys.argv[-1]}")
    elif Path("stuck").exists():
        client.call("list_grants")
        hang()
    else:
        client.solve()
        if how == "linger":
            hang()
        sys.exit(how == "solve-then-crash")


if __name__ == "__main__":
    main(*sys.argv[1:])
