from . import extract as extract
from . import plots as plots
from . import prepare as prepare
from . import select as select
from . import stats as stats
from . import theory as theory
from .counts.differential import differential_expression as differential_expression
from .data.dataset import Dataset as Dataset
from .errors import FastfsWarning as FastfsWarning
from .errors import InputError as InputError
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.result import Evaluation as Evaluation
from .io.conversion import convert as convert
from .io.opening import open as open
from .io.text.opening import open_text as open_text
from .ranking.markers.procedure import markers as markers
from .ranking.markers.rank_genes_groups import rank_genes_groups as rank_genes_groups
from .ranking.markers.result import Markers as Markers
from .ranking.permutation import permutation_test as permutation_test
from .ranking.rank import rank as rank
from .ranking.result import Ranking as Ranking
from .ranking.roc import roc_curve as roc_curve
from .report.writing import write_report as write_report
from .select.filters.score_function import score_func as score_func
from .select.multivariate.interactions import interactions as interactions
from .select.multivariate.relevance import relevance as relevance

__version__: str
