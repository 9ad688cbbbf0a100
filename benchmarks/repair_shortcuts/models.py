"""The models of benchmarks/discover as torch modules, and the rivals of a repair."""

import copy

import numpy as np
import torch
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedGroupKFold
from torch import nn
from torchvision.transforms import v2

import gapsight as gs
from discover import networks
from gapsight.workflows.retrain.balancing import BalancedLoss
from gapsight.workflows.retrain.last_layer import Encoded, LastLayer


class Frozen(nn.Module):
    """Remembered features under a linear layer. Its copies share what is remembered."""

    def __init__(self, classifier):
        super().__init__()
        self.features, self.head = classifier.features.__call__, copy.deepcopy(classifier.head)

    def __deepcopy__(self, memo):
        twin = Frozen.__new__(Frozen)
        nn.Module.__init__(twin)
        twin.features, twin.head = self.features, copy.deepcopy(self.head)
        return twin

    def forward(self, images):
        return self.head(self.features(images.contiguous()))


def trainable(classifier):
    """The same function as a model on the frozen ResNet-18, with every weight in reach."""
    parts = networks._NORMALISE, networks._resnet(), classifier.head
    return copy.deepcopy(nn.Sequential(*parts))


def features_of(classifier, photos):
    inputs = networks.as_input(photos, classifier.crops)
    return torch.cat([classifier.features(batch) for batch in inputs.split(32)])


def answering(module, crops):
    """A function from photos to the module's answers."""

    def answers(photos):
        with torch.no_grad():
            batches = networks.as_input(photos, crops).split(32)
            return torch.cat([module.eval()(batch) for batch in batches]).argmax(1)

    return answers


def on_groups(classifier, photos, labels, groups, sources):
    """Kirichenko et al. (2023): a new last layer on standardised features, with every group
    weighted alike and the penalty chosen by cross-validation. Gives a function to answers."""
    values = features_of(classifier, photos).numpy()
    mean, spread = values.mean(0), values.std(0) + 1e-3
    weights = np.array([1 / groups.count(one) for one in groups])
    folds = list(StratifiedGroupKFold(4).split(values, labels, sources))
    fit = LogisticRegressionCV(
        Cs=[1e-3, 1e-2, 0.1, 1],
        l1_ratios=(0,),
        cv=folds,
        scoring="neg_log_loss",
        max_iter=300,
        use_legacy_attributes=False,
    )
    fit.fit((values - mean) / spread, labels, sample_weight=weights / weights.mean())
    return lambda shown: fit.predict((features_of(classifier, shown).numpy() - mean) / spread)


def augmented(classifier, photos, labels, passes):
    """The last layer, fitted as `retrain` fits it, on the photos and on RandAugment's copies of
    them: `passes` images in all. Gives a function to answers."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        rows = [number % len(photos) for number in range(passes)]
        augment = v2.RandAugment()
        shown = [
            augment(photos[row]) if k >= len(photos) else photos[row] for k, row in enumerate(rows)
        ]
    module = Frozen(classifier)
    model = gs.load_model(module, labels=list(classifier.classes))
    groups = [((labels[row],), ()) for row in rows]
    pairs = zip(features_of(classifier, shown), groups, rows, strict=True)
    examples = [Encoded(values, group, row, row, True) for values, group, row in pairs]
    LastLayer(model, module.head, 1).fit(examples, BalancedLoss((), groups, model))
    return answering(module, classifier.crops)
