"""Format 1's scaler, stack, table learners and network."""

from kinlearn.features.scaling import FeatureScaler
from kinlearn.multilabel.learners.forest import ForestModels
from kinlearn.multilabel.learners.kernel_ridge import KernelModels
from kinlearn.multilabel.network import BranchedNetwork
from kinlearn.multilabel.stack import Stack

UPGRADES = {
    "FeatureScaler": FeatureScaler.from_state,
    "BaseModels": Stack.from_state,
    "ForestModels": ForestModels.from_state,
    "KernelModels": KernelModels.from_state,
    "BranchedNetwork": BranchedNetwork.from_state,
}
