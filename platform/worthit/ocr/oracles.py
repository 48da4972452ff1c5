"""What a perfect stage would return, from the labels."""

from dataclasses import replace

from worthit.ceiling import NoTruthError
from worthit.ocr.page import Labels, Page, Word


def true_boxes(page: Page, labels: Labels) -> Page:
    if page.cropped:
        return page
    if labels.text and not labels.words:
        raise NoTruthError("the labels have no boxes")
    return page.with_words(_unread(word) for word in labels.words)


def true_splits(page: Page, labels: Labels) -> Page:
    if labels.text and not any(word.splits for word in labels.words):
        raise NoTruthError("the labels have no character boundaries")
    # A cropped word's box is the image, whatever the labels say.
    boxes = page.words if page.cropped else map(_unread, labels.words)
    return page.with_words(
        replace(box, splits=word.splits, split_probabilities=(1.0,) * len(word.splits))
        if word.splits
        else box
        for box, word in zip(boxes, labels.words, strict=False)
    )


def true_text(page: Page, labels: Labels) -> Page:
    if labels.words and not page.cropped:
        return page.with_words(labels.words)
    return page.with_words([Word((0, 0, page.image.shape[1], page.image.shape[0]), labels.text)])


def _unread(word: Word) -> Word:
    return Word(word.box, single=len(word.text.split()) == 1)
