"""The types of ref variables, by the names that `framework.dtypes` has for them."""

from stillflow.base import dtypes

float16_ref = half_ref = dtypes.float16.as_ref
bfloat16_ref = dtypes.bfloat16.as_ref
float32_ref = dtypes.float32.as_ref
float64_ref = double_ref = dtypes.float64.as_ref
complex64_ref = dtypes.complex64.as_ref
complex128_ref = dtypes.complex128.as_ref
int8_ref = dtypes.int8.as_ref
int16_ref = dtypes.int16.as_ref
int32_ref = dtypes.int32.as_ref
int64_ref = dtypes.int64.as_ref
uint8_ref = dtypes.uint8.as_ref
uint16_ref = dtypes.uint16.as_ref
bool_ref = dtypes.bool.as_ref
string_ref = dtypes.string.as_ref
