from . import figures as figures
from . import perturbations as perturbations
from .explorer import write_explorer as write_explorer
from .page import write_report as write_report
from .robustness import measure_robustness as measure_robustness
from .suspects import find_suspects as find_suspects
