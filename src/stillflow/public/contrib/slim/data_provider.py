from stillflow.api.slim.providers import DataProvider
