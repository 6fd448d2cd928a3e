from stillflow.api.records import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator
