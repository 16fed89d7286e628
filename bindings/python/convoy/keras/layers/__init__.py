"""The layers, with Keras's names and arguments. docs/python.md lists what each lacks."""

from ..._checks import missing_names
from .._graph import Layer
from ._plain import (
    Activation,
    Add,
    Dropout,
    Flatten,
    Input,
    InputLayer,
    LeakyReLU,
    Multiply,
    ReLU,
    Reshape,
    Softmax,
    add,
    multiply,
)
from ._pooling import (
    AveragePooling2D,
    GlobalAveragePooling2D,
    GlobalMaxPooling2D,
    MaxPooling2D,
    ZeroPadding2D,
)
from ._preprocessing import Normalization, RandomFlip, RandomTranslation, Rescaling
from ._weighted import (
    BatchNormalization,
    Conv2D,
    Dense,
    DepthwiseConv2D,
    SeparableConv2D,
)

AvgPool2D = AveragePooling2D
Convolution2D = Conv2D
GlobalAvgPool2D = GlobalAveragePooling2D
GlobalMaxPool2D = GlobalMaxPooling2D
MaxPool2D = MaxPooling2D
SeparableConvolution2D = SeparableConv2D

__all__ = [
    "Activation",
    "Add",
    "AveragePooling2D",
    "AvgPool2D",
    "BatchNormalization",
    "Conv2D",
    "Convolution2D",
    "Dense",
    "DepthwiseConv2D",
    "Dropout",
    "Flatten",
    "GlobalAveragePooling2D",
    "GlobalAvgPool2D",
    "GlobalMaxPool2D",
    "GlobalMaxPooling2D",
    "Input",
    "InputLayer",
    "Layer",
    "LeakyReLU",
    "MaxPool2D",
    "MaxPooling2D",
    "Multiply",
    "Normalization",
    "RandomFlip",
    "RandomTranslation",
    "ReLU",
    "Rescaling",
    "Reshape",
    "SeparableConv2D",
    "SeparableConvolution2D",
    "Softmax",
    "ZeroPadding2D",
    "add",
    "multiply",
]
__getattr__ = missing_names(__name__)
