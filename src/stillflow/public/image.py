"""`tf.image`."""

from stillflow.api.image.augmentation import (
    random_brightness,
    random_contrast,
    random_flip_left_right,
    random_flip_up_down,
    random_hue,
    random_jpeg_quality,
    random_saturation,
)
from stillflow.api.image.boxes import (
    combined_non_max_suppression,
    draw_bounding_boxes,
    non_max_suppression,
    non_max_suppression_overlaps,
    non_max_suppression_padded,
    non_max_suppression_with_scores,
    sample_distorted_bounding_box,
)
from stillflow.api.image.codecs import (
    adjust_jpeg_quality,
    decode_and_crop_jpeg,
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from stillflow.api.image.color import (
    adjust_brightness,
    adjust_contrast,
    adjust_gamma,
    adjust_hue,
    adjust_saturation,
    convert_image_dtype,
    grayscale_to_rgb,
    hsv_to_rgb,
    per_image_standardization,
    rgb_to_grayscale,
    rgb_to_hsv,
    rgb_to_yiq,
    rgb_to_yuv,
    yiq_to_rgb,
    yuv_to_rgb,
)
from stillflow.api.image.framing import (
    central_crop,
    crop_to_bounding_box,
    pad_to_bounding_box,
    random_crop,
    resize_image_with_crop_or_pad,
)
from stillflow.api.image.framing import resize_image_with_crop_or_pad as resize_with_crop_or_pad
from stillflow.api.image.orientation import flip_left_right, flip_up_down, rot90, transpose
from stillflow.api.image.orientation import transpose as transpose_image
from stillflow.api.image.quality import (
    image_gradients,
    psnr,
    sobel_edges,
    ssim,
    ssim_multiscale,
    total_variation,
)
from stillflow.api.image.resize import (
    ResizeMethod,
    crop_and_resize,
    extract_glimpse,
    resize_area,
    resize_bicubic,
    resize_bilinear,
    resize_image_with_pad,
    resize_images,
    resize_nearest_neighbor,
)
from stillflow.api.image.resize import resize_images as resize
from stillflow.api.nn.neighbourhoods import extract_image_patches, extract_patches
