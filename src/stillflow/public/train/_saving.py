"""Checkpoints."""

from stillflow.api.saving.checkpoint import Checkpoint, CheckpointManager
from stillflow.api.saving.initializing import init_from_checkpoint, warm_start
from stillflow.api.saving.management import (
    checkpoint_exists,
    checkpoints_iterator,
    generate_checkpoint_state_proto,
    get_checkpoint_mtimes,
    get_checkpoint_state,
    latest_checkpoint,
    remove_checkpoint,
    update_checkpoint_state,
)
from stillflow.api.saving.reading import NewCheckpointReader, list_variables, load_checkpoint, load_variable
from stillflow.api.saving.saver import Saver
from stillflow.api.saving.vocabularies import VocabInfo
from stillflow.base.protos import SaverDef
