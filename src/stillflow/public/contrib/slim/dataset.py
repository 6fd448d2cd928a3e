from stillflow.frameworks.slim.providers import Dataset
