from . import figures as figures
from . import perturbations as perturbations
from .comparison import learning_curves as learning_curves
from .comparison import write_comparison as write_comparison
from .explorer import write_explorer as write_explorer
from .page import write_report as write_report
from .robustness import measure_robustness as measure_robustness
from .suspects import find_suspects as find_suspects
