from stillflow.api.slim.providers import Dataset
