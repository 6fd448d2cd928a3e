from stillflow.api.flags import run
from stillflow.public import flags
