"""Feature ranking and selection at memory speed."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so ranking an array never pays for pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
