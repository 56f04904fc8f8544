"""Everything that needs torch. Import this package before torch, for the better error."""

from importlib.util import find_spec

from papertag.core.errors import MissingExtraError

if not (find_spec("torch") and find_spec("transformers")):
    raise MissingExtraError("A neural method", "neural")
