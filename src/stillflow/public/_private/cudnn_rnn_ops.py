"""`tensorflow.contrib.cudnn_rnn.python.ops.cudnn_rnn_ops`."""

from stillflow.frameworks.recurrent.cudnn import CudnnGRU, CudnnLSTM, CudnnRNNRelu, CudnnRNNTanh
