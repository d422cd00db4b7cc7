"""Instants. Each office writes them in its own offset, so their texts cannot be compared."""

from datetime import UTC, datetime, timedelta, timezone

NOW = datetime(2031, 10, 6, 9, tzinfo=UTC)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
WEST, EAST = -7, 9
OFFSETS = (WEST, 0, 2, EAST)

instant = datetime.fromisoformat


def stamp(moment: datetime, offset: int = 0) -> str:
    return moment.astimezone(timezone(offset * HOUR)).isoformat(timespec="minutes")
