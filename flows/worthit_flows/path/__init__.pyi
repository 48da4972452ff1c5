from .results import Ranked as Ranked
from .results import TrialRun as TrialRun
from .selection import Selection as Selection
from .selection import note_sources as note_sources
from .selection import read_data as read_data
from .selection import report as report
from .selection import select as select
from .trials import TrialRunner as TrialRunner
