"""The `micol` method, which learns from papers that metadata links. See docs/zero-shot/micol.md."""

import papertag.encoders  # noqa: F401 (names the missing extra, before torch is imported)
