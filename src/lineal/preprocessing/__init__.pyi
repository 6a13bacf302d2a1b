from .estimator import Preprocessor as Preprocessor
from .feature_map import METHODS as METHODS
