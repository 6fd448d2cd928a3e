# /// script
# dependencies = ["deepchem==2.2.1.dev54", "rdkit==2024.9.6"]
# ///
"""A multitask regressor fits made-up fingerprints and is restored, and a graph network counts carbons."""

import deepchem as dc
import numpy as np
from rdkit import Chem

fingerprints = np.random.RandomState(15).randint(2, size=(48, 6)).astype("float32")
properties = fingerprints[:, :2] - fingerprints[:, 2:4]
dataset = dc.data.NumpyDataset(fingerprints, properties, np.ones_like(properties))


def regressor():
    return dc.models.MultitaskRegressor(
        2, 6, [16], dropouts=0, learning_rate=0.02, batch_size=16, model_dir="model"
    )


model = regressor()
model.fit(dataset, nb_epoch=30)
scores = model.evaluate(dataset, [dc.metrics.Metric(dc.metrics.pearson_r2_score, np.mean)])
assert scores["mean-pearson_r2_score"] > 0.9, scores

restored = regressor()
restored.restore()
np.testing.assert_allclose(restored.predict(dataset), model.predict(dataset), atol=1e-5)

molecules = dc.feat.ConvMolFeaturizer()([Chem.MolFromSmiles("C" * count + "O") for count in range(1, 9)])
counts = np.arange(8.0)[:, None] / 8
chains = dc.data.NumpyDataset(molecules, counts, np.ones_like(counts))
network = dc.models.GraphConvModel(1, [4], 8, mode="regression", batch_size=8, learning_rate=0.02)
first = network.fit(chains, nb_epoch=1)
network.fit(chains, nb_epoch=30)
assert network.fit(chains, nb_epoch=1) < first / 2
