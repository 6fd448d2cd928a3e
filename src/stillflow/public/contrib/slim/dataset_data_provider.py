from stillflow.frameworks.slim.providers import DatasetDataProvider
