import pytest

import stillflow as tf

saved_model = tf.saved_model


@pytest.mark.parametrize("as_text", [False, True])
def test_a_model_comes_back_with_its_signature_assets_and_main_op(tmp_path, as_text):
    x = tf.placeholder(tf.float32, [None], "x")
    y = x * tf.Variable(3.0)
    assets = []
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "words.txt").write_text(folder)
        assets.append(tf.constant(str(tmp_path / folder / "words.txt")))
    found = tf.Variable("", name="found", collections=[])
    builder = saved_model.Builder(tmp_path / "export")
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        signatures = {"key": saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder.add_meta_graph_and_variables(
            sess, ["serve"], signatures, assets, main_op=found.assign(assets[1]).op
        )
    builder.add_meta_graph(["serve", "gpu"])
    assert not saved_model.contains_saved_model(tmp_path / "export")
    builder.save(as_text)

    moved = (tmp_path / "export").rename(tmp_path / "moved")
    with tf.Session(graph=tf.Graph()) as sess:
        signature = saved_model.loader.load(sess, ["serve"], moved, import_scope="q").signature_def["key"]
        y = saved_model.get_tensor_from_tensor_info(signature.outputs["y"], sess.graph, "q")
        assert saved_model.is_valid_signature(signature)
        assert sess.run(y, {"q/x:0": [2]}) == [6]
        assert sess.run("q/found:0").decode() == str(moved / "assets" / "words.txt_1")
    assert (moved / "assets" / "words.txt_1").read_text() == "second"


def test_a_model_needs_no_variables(tmp_path):
    x = tf.placeholder(tf.int32, name="x")
    with tf.Session() as sess:
        saved_model.simple_save(sess, tmp_path, {"x": x}, {"y": tf.add(x, 1, "y")})
    with tf.Session(graph=tf.Graph()) as sess:
        with pytest.raises(RuntimeError, match=r"It has: \[\['serve'\]\]"):
            saved_model.load(sess, ["train"], tmp_path)
        saved_model.load(sess, ["serve"], tmp_path)
        assert sess.run("y:0", {"x:0": 1}) == 2
    with pytest.raises(AssertionError, match="already exists"):
        saved_model.Builder(tmp_path)


def test_the_folder_above_a_model_points_to_it(tmp_path):
    saved_model.Builder(tmp_path / "17").save()
    with tf.Session() as sess, pytest.raises(OSError, match=r"There is one in .*17"):
        saved_model.load(sess, ["serve"], tmp_path)


def test_signatures_check_their_types():
    text, number = tf.placeholder(tf.string), tf.placeholder(tf.float32)
    assert saved_model.is_valid_signature(saved_model.regression_signature_def(text, number))
    classification = saved_model.classification_signature_def(text, text, number)
    assert saved_model.is_valid_signature(classification)
    classification.outputs["scores"].dtype = tf.int32.as_datatype_enum
    assert not saved_model.is_valid_signature(classification)
    with pytest.raises(ValueError, match="Regression output"):
        saved_model.regression_signature_def(text, text)
    with pytest.raises(ValueError, match="both be None"):
        saved_model.classification_signature_def(text, None, None)
