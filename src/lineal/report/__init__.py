"""Pages and figures that show what a model learned. Each loads on first use, as Matplotlib is slow to."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
