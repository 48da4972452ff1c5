from .fitted import FittedExternal as FittedExternal
from .model import ExternalModel as ExternalModel
from .model import expand_models as expand_models
from .torch_optimizer import TorchOptimizer as TorchOptimizer
