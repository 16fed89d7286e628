"""Clothes in ten classes, by Zalando Research."""

from ._loading import Sets, load


def load_data() -> Sets:
    """(x_train, y_train), (x_test, y_test) as uint8: 60,000 and 10,000 images of 28x28."""
    return load("fashion-mnist", colour=False)
