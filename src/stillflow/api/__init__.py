"""What users call. `stillflow.public` arranges it into TensorFlow's namespaces."""

import stillflow.ops  # noqa: F401
