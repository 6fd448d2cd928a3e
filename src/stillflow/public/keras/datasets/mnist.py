from stillflow.frameworks.datasets.keras import load_mnist as load_data
