"""The losses, as functions of scores and labels."""

from lineal.linear.losses import LOSSES, Hinge, Loss, Sigmoid, Softmax, SquaredHinge

__all__ = ["LOSSES", "Hinge", "Loss", "Sigmoid", "Softmax", "SquaredHinge"]
