"""What reference managers and databases export as tagged text."""

from papertag.formats.reader import Reader

READERS: list[Reader] = []
TAG_WRITERS: dict[str, str] = {}
