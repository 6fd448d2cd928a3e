from stillflow.frameworks.datasets.keras import load_cifar100 as load_data
