from stillflow.frameworks.datasets.keras import load_fashion_mnist as load_data
