from stillflow.api.summary.writer import visualize_embeddings
from stillflow.base.protos import EmbeddingInfo, ProjectorConfig, SpriteMetadata
