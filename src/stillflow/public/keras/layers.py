from stillflow.api.feature_columns.layers import DenseFeatures
from stillflow.api.keras.engine.inputs import Input, InputLayer
from stillflow.api.keras.layers.activation import (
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
from stillflow.api.keras.layers.attention import AdditiveAttention, Attention
from stillflow.api.keras.layers.catalog import deserialize, serialize
from stillflow.api.keras.layers.functions import Lambda
from stillflow.api.keras.layers.merging import (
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
from stillflow.api.keras.layers.noise import (
    AlphaDropout,
    GaussianDropout,
    GaussianNoise,
    SpatialDropout1D,
    SpatialDropout2D,
    SpatialDropout3D,
)
from stillflow.api.keras.layers.reshaping import (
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
from stillflow.api.keras.layers.reshaping import GlobalAveragePooling1D as GlobalAvgPool1D
from stillflow.api.keras.layers.reshaping import GlobalAveragePooling2D as GlobalAvgPool2D
from stillflow.api.keras.layers.reshaping import GlobalAveragePooling3D as GlobalAvgPool3D
from stillflow.api.keras.layers.reshaping import GlobalMaxPooling1D as GlobalMaxPool1D
from stillflow.api.keras.layers.reshaping import GlobalMaxPooling2D as GlobalMaxPool2D
from stillflow.api.keras.layers.reshaping import GlobalMaxPooling3D as GlobalMaxPool3D
from stillflow.api.keras.layers.weighted import (
    Embedding,
    LayerNormalization,
    LocallyConnected1D,
    LocallyConnected2D,
)
from stillflow.api.keras.layers.wrappers import TimeDistributed, Wrapper
from stillflow.api.keras.recurrent.bidirectional import Bidirectional
from stillflow.api.keras.recurrent.cell import AbstractRNNCell, StackedRNNCells
from stillflow.api.keras.recurrent.cells import GRUCell, LSTMCell, SimpleRNNCell
from stillflow.api.keras.recurrent.convolutional import ConvLSTM2D
from stillflow.api.keras.recurrent.fronts import GRU, LSTM, CuDNNGRU, CuDNNLSTM, SimpleRNN
from stillflow.api.keras.recurrent.layer import RNN
from stillflow.api.layers.batch_norm import BatchNormalization
from stillflow.api.layers.convolution import Conv1D, Conv2D, Conv3D
from stillflow.api.layers.convolution import Conv1D as Convolution1D
from stillflow.api.layers.convolution import Conv2D as Convolution2D
from stillflow.api.layers.convolution import Conv3D as Convolution3D
from stillflow.api.layers.core import Dense, Dropout, Flatten
from stillflow.api.layers.input_spec import InputSpec
from stillflow.api.layers.layer import Layer
from stillflow.api.layers.pooling import (
    AveragePooling1D,
    AveragePooling2D,
    AveragePooling3D,
    MaxPooling1D,
    MaxPooling2D,
    MaxPooling3D,
)
from stillflow.api.layers.pooling import AveragePooling1D as AvgPool1D
from stillflow.api.layers.pooling import AveragePooling2D as AvgPool2D
from stillflow.api.layers.pooling import AveragePooling3D as AvgPool3D
from stillflow.api.layers.pooling import MaxPooling1D as MaxPool1D
from stillflow.api.layers.pooling import MaxPooling2D as MaxPool2D
from stillflow.api.layers.pooling import MaxPooling3D as MaxPool3D
from stillflow.api.layers.separable import DepthwiseConv2D, SeparableConv1D, SeparableConv2D
from stillflow.api.layers.separable import SeparableConv1D as SeparableConvolution1D
from stillflow.api.layers.separable import SeparableConv2D as SeparableConvolution2D
from stillflow.api.layers.transposed import Conv2DTranspose, Conv3DTranspose
from stillflow.api.layers.transposed import Conv2DTranspose as Convolution2DTranspose
from stillflow.api.layers.transposed import Conv3DTranspose as Convolution3DTranspose
