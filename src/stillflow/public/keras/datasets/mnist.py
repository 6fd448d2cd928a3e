from stillflow.api.datasets.keras import load_mnist as load_data
