"""Seeded event streams with a known truth."""

import json

import numpy as np

HEADER = "user,item,price,click\n"


def clicks(count, seed=0, flip_at=None):
    """Events in which tea and cheap things are clicked; from `flip_at` on, the opposite."""
    random = np.random.default_rng(seed)
    items = random.choice(["tea", "jam", "oil"], count)
    prices = random.normal(10, 3, count).round(3)
    odds = 2.0 * (items == "tea") - (prices - 10) / 2 - 0.5
    odds[count if flip_at is None else flip_at :] *= -1
    clicked = random.random(count) < 1 / (1 + np.exp(-odds))
    columns = zip(random.integers(50, size=count), items, prices, clicked, strict=True)
    return [
        {"user": f"u{user}", "item": str(item), "price": float(price), "click": int(click)}
        for user, item, price, click in columns
    ]


def as_csv(events, header=True):
    return (HEADER if header else "") + "".join(",".join(map(str, event.values())) + "\n" for event in events)


def as_json_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def taught(events, **settings):
    """A model that has learned the events one by one."""
    from worthit.online import OnlineModel

    model = OnlineModel(target="click", **settings)
    for event in events:
        model.learn_one(event, event["click"])
    return model


def assert_same_model(one, other):
    assert one.events == other.events
    np.testing.assert_allclose(one.fit.table, other.fit.table, rtol=1e-6, atol=1e-9)
