from keras_applications.vgg19 import VGG19, decode_predictions, preprocess_input
