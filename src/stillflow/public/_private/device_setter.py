"""`tensorflow.python.training.device_setter`."""

from stillflow.api.extending.training_helpers import ReplicaDeviceChooser as _ReplicaDeviceChooser
