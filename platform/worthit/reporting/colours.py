"""The colours of curves, in reports and in MLflow."""

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#222222",
    "#8c564b",
    "#6a3d9a",
    "#999933",
)
