"""Generates the tutorial's `bikes.csv` and `tomorrow.csv`: a made-up town's daily bicycle hires."""

import numpy as np
import pandas as pd

# Each station's hires on a fine weekday and on a fine day of the weekend.
STATIONS = {"railway": (260, 70), "campus": (170, 60), "park": (60, 240)}
WEATHER = {"sun": 1.0, "cloud": 0.85, "rain": 0.4}

rng = np.random.default_rng(0)
days = pd.DataFrame({"date": pd.date_range("2023-10-01", "2025-09-30")})
season = -np.cos(2 * np.pi * (days.date.dt.day_of_year - 20) / 365)
days["weather"] = rng.choice(list(WEATHER), len(days), p=[0.4, 0.35, 0.25])
days["temperature"] = (14 + 10 * season + rng.normal(0, 4, len(days))).round(1)
days["wind"] = rng.gamma(4, 4, len(days)).round()
growth = np.linspace(0.85, 1.15, len(days))
comfort = 0.6 + 0.4 * np.exp(-(((days.temperature - 21) / 10) ** 2))
demand = growth * comfort * days.weather.map(WEATHER) * np.exp(-days.wind / 120)

stations = [
    days.assign(station=name, hires=rng.poisson(demand * np.where(days.date.dt.day_of_week < 5, *usual)))
    for name, usual in STATIONS.items()
]
rows = pd.concat(stations).sort_values("date", kind="stable").reset_index(drop=True)
rows["wind"] = rows.wind.astype("Int64").mask(rng.random(len(rows)) < 0.04)
rows = rows[["date", "station", "weather", "temperature", "wind", "hires"]]
rows[:-3].to_csv("bikes.csv", index=False)
rows[-3:].drop(columns="hires").to_csv("tomorrow.csv", index=False)
