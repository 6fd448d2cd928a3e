"""When this process first imported Stillflow."""

import time

IMPORTED_AT = time.time()
