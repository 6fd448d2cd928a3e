from stillflow.frameworks.slim.tfexample_decoder import DataDecoder
