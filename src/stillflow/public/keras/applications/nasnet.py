from keras_applications.nasnet import NASNetLarge, NASNetMobile, decode_predictions, preprocess_input
