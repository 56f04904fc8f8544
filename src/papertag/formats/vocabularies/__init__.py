"""Files of labels."""

from papertag.formats.reader import Reader

_HEADER_WITH_ID = r"""(?i)(.*\n){0,20}?(.*[\t,;])?[ "]*id[ "]*([\t,;]|\n)"""

READERS = [
    Reader("MAPLE label files (tabs, no header)", "research.maple", r"[A-Z]?\d+ *\t"),
    Reader("tables with the columns id and name", "vocabularies.table", _HEADER_WITH_ID),
]
