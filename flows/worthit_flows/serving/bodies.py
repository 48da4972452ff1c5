"""What is sent and answered. The docstrings and descriptions stand on the OpenAPI page."""

from typing import Annotated, Any, Literal, Union

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

from worthit.recommending import ListOrder

MAX_ROWS = 100_000
MAX_CANDIDATES = 10_000


def _one_of(*types: type, words: str) -> PlainValidator:
    """One message, where a union would give one for each of its types."""

    def check(value: Any) -> Any:
        if type(value) not in types or value == "":
            raise ValueError(f"must be {words}")
        return value

    return PlainValidator(check, json_schema_input_type=Union[types])  # noqa: UP007


Id = Annotated[Any, _one_of(str, int, words="a text or a whole number")]
Label = Annotated[Any, _one_of(int, float, bool, str, words="a number, a text, true or false")]
Candidate = Annotated[Any, _one_of(str, int, dict, words="a text, a whole number or an object")]
Row = dict[str, Any]


class Body(BaseModel):
    """A misspelled field is refused, rather than left without effect."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class PredictRequest(Body):
    """One answer for each row, as from `worthit predict`."""

    rows: list[Row] = Field(min_length=1, max_length=MAX_ROWS, description="Raw cells by column.")
    interval: float | None = Field(None, gt=0, lt=1, description="For a table of numbers, such as 0.9.")
    read: dict[Literal["decimal", "dates"], str] = Field({}, description="As `--read` in a command.")


class TopRequest(Body):
    """The best items for each user, as from `worthit recommender top`."""

    users: list[Id] = Field(min_length=1, max_length=MAX_ROWS)
    n: int = Field(10, ge=1, description="The length of each list.")
    by: ListOrder | None = None
    repeats: bool = Field(False, description="Whether what a user has had may come again.")
    exclude: list[Id] | None = Field(None, description="Items to leave out.")
    only: list[Id] | None = Field(None, description="The items to choose from.")
    history: list[Id] = Field([], description="Items that the one user has had since training.")
    ratings: list[float] = Field(
        [], description="One for each item of the history, if the model has ratings."
    )


class RankRequest(Body):
    """The candidates, likeliest first."""

    context: Row = Field({}, description="The cells that all candidates share.")
    candidates: list[Candidate] = Field(min_length=1, max_length=MAX_CANDIDATES)
    column: str = Field("item", description="The column of a candidate that is not an object.")
    label: Label | None = Field(None, description="The class that counts as a click.")
    explore: float | None = Field(None, ge=0, le=1, description="Also choose one, at random in this share.")


class FeedbackRequest(Body):
    """An event with its label; or, with an id, an event whose label may follow, or that label."""

    event: Row | None = Field(None, min_length=1)
    label: Label | None = None
    event_id: Id | None = None


class Answer(BaseModel):
    model: str
    version: int = Field(description="The version that answered.")


class PredictAnswer(Answer):
    predictions: list[Row]
    findings: list[Row] = Field(description="What was noticed in the rows, such as an unseen category.")


class Lists(Answer):
    items: list[Row] = Field(description="Each has a user, an item, a rank and a score.")


class RankAnswer(Answer):
    ranking: list[Row] = Field(description="Each has a candidate and a score.")
    choice: Row | None = Field(description="What to show, and the probability of that to log beside it.")


class Recorded(Answer):
    recorded: bool


class Health(Answer):
    kind: str
    problems: list[str] = Field(description="Why a new champion is not served, or feedback not learned.")


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong, and with which field.")
