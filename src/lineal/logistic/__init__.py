"""scikit-learn's logistic regression classes, fitted by the certified solver."""
