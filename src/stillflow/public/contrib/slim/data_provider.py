from stillflow.frameworks.slim.providers import DataProvider
