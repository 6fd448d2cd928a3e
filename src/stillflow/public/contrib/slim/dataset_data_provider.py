from stillflow.api.slim.providers import DatasetDataProvider
