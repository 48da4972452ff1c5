from .checking import check_inputs as check_inputs
from .checking import check_plugins as check_plugins
from .checking import check_schedule as check_schedule
from .file import ExperimentFile as ExperimentFile
from .file import read_experiment as read_experiment
from .running import exclusively as exclusively
from .running import run_experiment as run_experiment
from .timing import Schedule as Schedule
