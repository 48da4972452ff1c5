"""What each built-in flow is asked, and what usually follows it, for the opening of its report."""

# A name in braces is one of the flow's options.
QUESTIONS = {
    "train": "How well can {target} be predicted, for rows that the model has not seen?",
    "compare": "Which of these setups predicts {target} best, for rows that it has not seen?",
    "advise": "What would most improve these predictions?",
    "learning-curve": "Would more rows improve the predictions of {target}, and by how much?",
    "sweep": "Which options give this experiment its best score?",
    "benchmark": "Which optimizer reaches a good loss soonest, over these problems?",
    "evaluate": "Does the model {model} do as well on newly labelled rows as it promised?",
    "online": "How well can {target} be predicted from a stream, event by event?",
    "ceiling": "Which stage of the pipeline deserves the work?",
    "recommender-fit": "How well does this recommender do, on interactions that it has not seen?",
    "recommender-compare": "Which of these recommenders does best, on interactions that it has not seen?",
    "recommender-advise": "What would most improve these recommendations?",
    "recommender-learning-curve": "Would more interactions improve the recommender, and by how much?",
    "ocr-evaluate": "How well does the pipeline read these pictures?",
    "ocr-train": "How well do networks that are trained on these pictures read others?",
    "ocr-learning-curve": "Would more pictures improve the reading, and by how much?",
    "ocr-compare-distortions": "Which distortions of the training pictures improve the reading?",
    "ocr-synth": "What do the synthesised pictures look like?",
    "ocr-multiply": "What do the distorted pictures look like?",
}

_ADVISE = "To learn what would improve it most, run worthit {}advise on the same data."
USUAL_STEPS = {
    **dict.fromkeys(("train", "compare", "learning-curve"), _ADVISE.format("")),
    **dict.fromkeys(("recommender-fit", "recommender-compare"), _ADVISE.format("recommender ")),
    **dict.fromkeys(
        ("ocr-synth", "ocr-multiply"), "If they look right, train on them with worthit ocr train."
    ),
    **dict.fromkeys(("advise", "recommender-advise"), "Each action below has its evidence, and any command."),
    "sweep": "Carry on with the options of the best trial.",
    "benchmark": "Give the best one to worthit train as --optimizer.",
    "evaluate": "Evaluate it again when more labels have come.",
    "online": "Run it again when more events have come.",
    "ocr-evaluate": "To learn which stage deserves the work, run worthit ceiling on the same pictures.",
}
