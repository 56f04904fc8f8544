"""The layouts of benchmarks and of other taggers."""

from papertag.formats.reader import Reader

READERS = [
    Reader("MAPLE records", "research.maple", r'\{(?!.*"id"\s*:).*"paper"\s*:'),
]
