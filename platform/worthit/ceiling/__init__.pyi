from .contracts import Example as Example
from .contracts import NoTruthError as NoTruthError
from .contracts import Pipeline as Pipeline
from .contracts import PipelinePlugin as PipelinePlugin
from .contracts import Ratio as Ratio
from .contracts import Stage as Stage
from .contracts import StagePlugin as StagePlugin
