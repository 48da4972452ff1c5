from .installation import Installation as Installation
from .overview import Overview as Overview
from .overview import current_overview as current_overview
from .planning import read_experiments as read_experiments
