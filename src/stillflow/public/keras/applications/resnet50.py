from keras_applications.resnet50 import ResNet50, decode_predictions, preprocess_input
