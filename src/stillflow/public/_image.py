from stillflow.api.image.framing import random_crop
