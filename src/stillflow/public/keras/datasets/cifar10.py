from stillflow.frameworks.datasets.keras import load_cifar10 as load_data
