"""`tf.contrib.image`."""

from stillflow.api.image.warping import (
    angles_to_projective_transforms,
    bipartite_match,
    compose_transforms,
    connected_components,
    dense_image_warp,
    flat_transforms_to_matrices,
    interpolate_spline,
    matrices_to_flat_transforms,
    rotate,
    sparse_image_warp,
    transform,
    translate,
    translations_to_projective_transforms,
)
