"""Plain lines skip the data frame, and must give what it gives."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from worthit.data import ReadOptions
from worthit.online import OnlineModel
from worthit.online.blocks import ReadState

CELLS = st.text("0123456789", max_size=10) | st.text('019e.-  /aNn"', max_size=20) | st.just("Total")
ROWS = st.tuples(CELLS, st.sampled_from(["0", "1", " 1", "1", "", "y"]), CELLS, CELLS).map(list)


def content_of(parsed):
    events = [parsed.events[row].tolist() for row in range(len(parsed.events))]
    texts = [parsed.text_of(row) for row in range(len(events))]
    return events, parsed.labels.to_list(), list(parsed.lines), list(parsed.malformed), texts


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(ROWS | ROWS | st.lists(CELLS, max_size=5), min_size=1, max_size=4), st.sampled_from(",\t"))
@example([["a b c d e f g h i j k l", "1", "1234567890", "dropped"]] * 9, ",")
@example([["a", "1", "b"], ["c", "d", "0", "e", "f"]], ",")
@example([["a", "1", "b", "c"], ["", "", "", ""], ["x", "y", "z", "w"]], ",")
def test_split_lines_equal_the_readers_table(rows, separator):
    model = OnlineModel(target="y", drop=["w"], bits=8)
    head = "x,y,z,w\na,1,2,b\nc,0,3,d\n".replace(",", separator).encode()
    format = ReadState("y", ReadOptions(), finished=True).format_of("events.txt", head)
    lines = "".join(separator.join(row) + "\r\n" for row in rows).encode()
    assert format._split(head[8:], model)
    assert content_of(format.parse(lines, 2, None, model)) == content_of(
        format._of_table(lines, 2, None, model)
    )
