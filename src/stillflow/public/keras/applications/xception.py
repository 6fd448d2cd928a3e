from keras_applications.xception import Xception, decode_predictions, preprocess_input
