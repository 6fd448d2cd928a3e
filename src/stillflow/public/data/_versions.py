from stillflow.api.data.dataset import Dataset as DatasetV1
from stillflow.api.data.dataset import Dataset as DatasetV2
