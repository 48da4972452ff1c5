from .columns import cell_matrix as cell_matrix
from .columns import encodes_columns as encodes_columns
from .fitted import FittedExternal as FittedExternal
from .model import ExternalModel as ExternalModel
from .model import expand_models as expand_models
from .model import is_estimator as is_estimator
from .torch_optimizer import TorchOptimizer as TorchOptimizer
from .training import train_external as train_external
