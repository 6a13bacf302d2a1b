"""Find labelled images and decode them. The readers load on first use: predicting needs few of them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
