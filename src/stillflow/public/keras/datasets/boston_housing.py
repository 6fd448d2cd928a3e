from stillflow.frameworks.datasets.keras import load_boston_housing as load_data
