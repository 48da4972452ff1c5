"""Numbers inside sentences."""


def percent(share: float) -> str:
    """A share, with as many digits as it takes to tell it from nothing."""
    if 0 < share < 0.0001:
        return "under 0.01%"
    return f"{100 * share:.2g}%" if abs(share) < 0.1 else f"{share:,.0%}"
