from .kit import ConformanceError as ConformanceError
from .kit import NotApplicableError as NotApplicableError
from .kit import Outcome as Outcome
from .kit import check_plugin as check_plugin
from .kit import checks_for as checks_for
from .kit import parametrize_with_checks as parametrize_with_checks
from .kit import require as require
from .kit import require_close as require_close
