"""One object of each class whose attributes libraries reach into. It runs on TensorFlow 1.15.5 too."""


def sample_objects(tf):
    with tf.Graph().as_default() as graph:
        tensor = tf.placeholder(tf.float32, [None, 2])
        variable = tf.get_variable("plain", [2])
        dataset = tf.data.Dataset.range(2)
        return {
            "Graph": graph,
            "Operation": tensor.op,
            "Tensor": tensor,
            "TensorShape": tensor.shape,
            "DType": tensor.dtype,
            "SparseTensor": tf.sparse_placeholder(tf.float32),
            "IndexedSlices": tf.IndexedSlices(tensor, tf.constant([0])),
            "TensorArray": tf.TensorArray(tf.float32, 1),
            "Variable": variable,
            "ResourceVariable": tf.get_variable("resource", [2], use_resource=True),
            "PartitionedVariable": tf.get_variable("parts", [2], partitioner=tf.fixed_size_partitioner(2)),
            "VariableScope": tf.get_variable_scope(),
            "Template": tf.make_template("template", lambda: None),
            "Module": tf.Module(),
            "Session": tf.Session(),
            "Optimizer": tf.train.AdamOptimizer(),
            "ExponentialMovingAverage": tf.train.ExponentialMovingAverage(0.5),
            "Saver": tf.train.Saver([variable]),
            "Queue": tf.FIFOQueue(1, tf.float32),
            "Dataset": dataset,
            "Iterator": dataset.make_one_shot_iterator(),
            "Layer": tf.layers.Dense(1),
            "RNNCell": tf.nn.rnn_cell.LSTMCell(1),
            "Model": tf.keras.Sequential(),
            "Distribution": tf.distributions.Normal(0.0, 1.0),
            "Estimator": tf.estimator.Estimator(lambda features: None, model_dir="unused"),
            "MonitoredSession": tf.train.MonitoredSession(),  # Last, as it finalizes the graph.
        }
