from stillflow.frameworks.feature_columns.layers import DenseFeatures
from stillflow.frameworks.keras.engine.inputs import Input, InputLayer
from stillflow.frameworks.keras.layers.activation import (
    ELU,
    Activation,
    ActivityRegularization,
    LeakyReLU,
    Masking,
    PReLU,
    ReLU,
    Softmax,
    ThresholdedReLU,
)
from stillflow.frameworks.keras.layers.attention import AdditiveAttention, Attention
from stillflow.frameworks.keras.layers.catalog import deserialize, serialize
from stillflow.frameworks.keras.layers.functions import Lambda
from stillflow.frameworks.keras.layers.merging import (
    Add,
    Average,
    Concatenate,
    Dot,
    Maximum,
    Minimum,
    Multiply,
    Subtract,
    add,
    average,
    concatenate,
    dot,
    maximum,
    minimum,
    multiply,
    subtract,
)
from stillflow.frameworks.keras.layers.noise import (
    AlphaDropout,
    GaussianDropout,
    GaussianNoise,
    SpatialDropout1D,
    SpatialDropout2D,
    SpatialDropout3D,
)
from stillflow.frameworks.keras.layers.reshaping import (
    Cropping1D,
    Cropping2D,
    Cropping3D,
    GlobalAveragePooling1D,
    GlobalAveragePooling2D,
    GlobalAveragePooling3D,
    GlobalMaxPooling1D,
    GlobalMaxPooling2D,
    GlobalMaxPooling3D,
    Permute,
    RepeatVector,
    Reshape,
    UpSampling1D,
    UpSampling2D,
    UpSampling3D,
    ZeroPadding1D,
    ZeroPadding2D,
    ZeroPadding3D,
)
from stillflow.frameworks.keras.layers.reshaping import GlobalAveragePooling1D as GlobalAvgPool1D
from stillflow.frameworks.keras.layers.reshaping import GlobalAveragePooling2D as GlobalAvgPool2D
from stillflow.frameworks.keras.layers.reshaping import GlobalAveragePooling3D as GlobalAvgPool3D
from stillflow.frameworks.keras.layers.reshaping import GlobalMaxPooling1D as GlobalMaxPool1D
from stillflow.frameworks.keras.layers.reshaping import GlobalMaxPooling2D as GlobalMaxPool2D
from stillflow.frameworks.keras.layers.reshaping import GlobalMaxPooling3D as GlobalMaxPool3D
from stillflow.frameworks.keras.layers.weighted import (
    Embedding,
    LayerNormalization,
    LocallyConnected1D,
    LocallyConnected2D,
)
from stillflow.frameworks.keras.layers.wrappers import TimeDistributed, Wrapper
from stillflow.frameworks.keras.recurrent.bidirectional import Bidirectional
from stillflow.frameworks.keras.recurrent.cell import AbstractRNNCell, StackedRNNCells
from stillflow.frameworks.keras.recurrent.cells import GRUCell, LSTMCell, SimpleRNNCell
from stillflow.frameworks.keras.recurrent.convolutional import ConvLSTM2D
from stillflow.frameworks.keras.recurrent.fronts import GRU, LSTM, CuDNNGRU, CuDNNLSTM, SimpleRNN
from stillflow.frameworks.keras.recurrent.layer import RNN
from stillflow.frameworks.layers.batch_norm import BatchNormalization
from stillflow.frameworks.layers.convolution import Conv1D, Conv2D, Conv3D
from stillflow.frameworks.layers.convolution import Conv1D as Convolution1D
from stillflow.frameworks.layers.convolution import Conv2D as Convolution2D
from stillflow.frameworks.layers.convolution import Conv3D as Convolution3D
from stillflow.frameworks.layers.core import Dense, Dropout, Flatten
from stillflow.frameworks.layers.input_spec import InputSpec
from stillflow.frameworks.layers.layer import Layer
from stillflow.frameworks.layers.pooling import (
    AveragePooling1D,
    AveragePooling2D,
    AveragePooling3D,
    MaxPooling1D,
    MaxPooling2D,
    MaxPooling3D,
)
from stillflow.frameworks.layers.pooling import AveragePooling1D as AvgPool1D
from stillflow.frameworks.layers.pooling import AveragePooling2D as AvgPool2D
from stillflow.frameworks.layers.pooling import AveragePooling3D as AvgPool3D
from stillflow.frameworks.layers.pooling import MaxPooling1D as MaxPool1D
from stillflow.frameworks.layers.pooling import MaxPooling2D as MaxPool2D
from stillflow.frameworks.layers.pooling import MaxPooling3D as MaxPool3D
from stillflow.frameworks.layers.separable import DepthwiseConv2D, SeparableConv1D, SeparableConv2D
from stillflow.frameworks.layers.separable import SeparableConv1D as SeparableConvolution1D
from stillflow.frameworks.layers.separable import SeparableConv2D as SeparableConvolution2D
from stillflow.frameworks.layers.transposed import Conv2DTranspose, Conv3DTranspose
from stillflow.frameworks.layers.transposed import Conv2DTranspose as Convolution2DTranspose
from stillflow.frameworks.layers.transposed import Conv3DTranspose as Convolution3DTranspose
