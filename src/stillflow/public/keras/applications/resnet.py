from keras_applications.resnet import ResNet50, ResNet101, ResNet152, decode_predictions, preprocess_input
