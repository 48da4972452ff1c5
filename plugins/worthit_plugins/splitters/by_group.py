from dataclasses import dataclass
from typing import ClassVar

from worthit import InputError, data, option
from worthit.experiments import USUAL_FOLDS, Split, SplitInput, Splitter

_FEW_GROUPS_A_FOLD = 10


@dataclass(frozen=True)
class GroupSplitter(Splitter):
    """Scores each group, such as a patient's rows, by a model that has seen none of it."""

    name: ClassVar[str] = "group"

    column: str | None = option(None, "The column that names the groups. By default the likeliest.")

    def split(self, rows: SplitInput, folds: int, share: float | None = None) -> Split:
        from worthit_plugins.splitters.candidates import group_columns
        from worthit_plugins.splitters.dealing import by_hash, in_turn

        column = rows.column(self.column) if self.column else next(iter(group_columns(rows)), None)
        if column is None:
            raise InputError("No column looks like a group. Name one, as in --split group:column=patient_id.")
        if rows.kinds[column] == "vector":
            raise InputError(f"Column {column!r} holds vectors, which name no groups.")
        cells = rows.cells.get_column(column)
        groups = cells.drop_nulls().n_unique()
        if max(folds, 2) > groups:
            raise InputError(
                f"{max(folds, 2)} folds need as many groups, but column {column!r} has {groups}. "
                "Ask for fewer with --folds, or split by another column."
            )
        hashes = data.group_hashes(cells, rows.keys, rows.seed)
        if share or groups >= _FEW_GROUPS_A_FOLD * (folds or USUAL_FOLDS):
            return Split(self.name, by_hash(hashes, folds, share), hashes, column)
        return Split(self.name, in_turn(hashes, folds), hashes, column)
