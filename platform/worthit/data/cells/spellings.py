"""The ways in which people write that a value is missing, false or true, in lower case."""

_SPREADSHEET_ERRORS = (
    "#n/a #na #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #error! #nv #wert! #zahl!"
)

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "null", "?", "<na>", "\\n", "nat", *_SPREADSHEET_ERRORS.split()]
)
# These can be real categories and labels, but not numbers or dates.
NO_NUMBER = MISSING | {"none", "nil", "missing", "unknown", "-", "--", "–", "—", ".", "..", "n.d.", "k.a."}

_BOOLEANS = "false/true no/yes 0/1 n/y f/t off/on falsch/wahr nein/ja faux/vrai non/oui falso/verdadero"
BOOLEANS = [tuple(pair.split("/")) for pair in _BOOLEANS.split()]
