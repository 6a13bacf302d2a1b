"""Features from a pretrained network. The onnx package, the hub client and PyTorch load only when needed."""

from lineal.features.backbone.estimator import Backbone

__all__ = ["Backbone"]
