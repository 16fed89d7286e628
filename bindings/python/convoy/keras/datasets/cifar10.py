"""Photographs in ten classes, by Krizhevsky."""

from ._loading import Sets, load


def load_data() -> Sets:
    """(x_train, y_train), (x_test, y_test) as uint8: 50,000 and 10,000 images of 32x32x3."""
    return load("cifar10", colour=True)
