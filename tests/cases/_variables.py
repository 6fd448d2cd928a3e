"""What the cases on variables observe."""

KINDS = {"ref": False, "resource": True}


def nodes(tf):
    return " ".join(f"{op.name}={op.type}" for op in tf.get_default_graph().get_operations())


def names(variables):
    return [variable.name for variable in variables]


def failure(phrase, function, *args, **kwargs):
    """The class of the exception that the call raises, and whether its message holds `phrase`."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return [type(error).__name__, phrase in str(error)]
    return None


def run(tf, fetches, feeds=None):
    """Their values in a new session, with every variable initialized."""
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return sess.run(fetches, feeds)


def started(tf):
    """A session with every global variable initialized."""
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def for_both_kinds(cases):
    """A decorator that makes two probes of `function(tf)`, one for each default kind of variable."""

    def add(function):
        for kind, use_resource in KINDS.items():

            def probe(tf, use_resource=use_resource):
                tf.get_variable_scope().set_use_resource(use_resource)
                return function(tf)

            cases.probe(probe, f"{function.__name__}_{kind}")

    return add
