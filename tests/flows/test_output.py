from worthit.reporting import Table
from worthit_flows.cli.output import print_table

TABLE = Table(["trial", "spare", "loss"], [["[red]" + "x" * 25, 1_234_567, 2_360_485_710.7]], spare=["spare"])


def test_a_narrow_terminal_drops_spare_columns_and_keeps_numbers_whole(capsys, monkeypatch):
    print_table(TABLE)
    assert capsys.readouterr().out.split()[-3:] == ["[red]" + "x" * 25, "1,234,567", "2,360,485,711"]
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "36")
    print_table(TABLE)
    printed = capsys.readouterr().out
    assert "2,360,485,711" in printed
    assert "1,234" not in printed
