"""The records, which lie in records.json."""

import json
from pathlib import Path

from herakit import Environment

records = json.loads(Path(__file__).with_name("records.json").read_text(encoding="utf-8"))
env = Environment("allotment-lettings", records)
