# /// script
# dependencies = [
#     "magenta==1.1.7", "tensorflow-probability==0.7.0", "cloudpickle==1.6.0", "decorator==4.4.2",
#     "six==1.17.0", "pretty-midi==0.2.10", "mido==1.2.6", "librosa==0.11.0", "lazy-loader==0.6",
#     "bokeh==3.6.3", "jinja2==3.1.6", "markupsafe==3.0.4", "xyzservices==2026.9.1", "setuptools==69.0.3",
#     "pandas==2.3.3", "pytz==2025.2", "python-dateutil==2.9.0.post0",
# ]
# ///
"""A melody RNN trains on a scale, and its generator continues a primer from the checkpoint."""

import tensorflow as tf
from magenta import music
from magenta.models.melody_rnn import melody_rnn_model, melody_rnn_sequence_generator
from magenta.models.shared import events_rnn_graph, events_rnn_train
from magenta.protobuf import generator_pb2

SCALE = [60, 62, 64, 65] * 8
config = melody_rnn_model.default_configs["attention_rnn"]
config.hparams.parse(
    "batch_size=2,rnn_layer_sizes=[16],attn_length=4,dropout_keep_prob=1.0,learning_rate=0.05"
)
with tf.python_io.TFRecordWriter("melodies.tfrecord") as writer:
    for _ in range(4):
        writer.write(config.encoder_decoder.encode(music.Melody(SCALE)).SerializeToString())

build = events_rnn_graph.get_build_graph_fn("train", config, ["melodies.tfrecord"])
events_rnn_train.run_training(build, "run", num_training_steps=40)

model = melody_rnn_model.MelodyRnnModel(config)
generator = melody_rnn_sequence_generator.MelodyRnnSequenceGenerator(model, config.details, checkpoint="run")
options = generator_pb2.GeneratorOptions()
options.args["temperature"].float_value = 0.1
options.generate_sections.add(start_time=1.125, end_time=3)
melody = generator.generate(music.Melody(SCALE[:8]).to_sequence(), options)
assert len(melody.notes) > 12 and {note.pitch for note in melody.notes} <= set(SCALE), melody
