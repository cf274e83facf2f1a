from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import spearmanr

import kinlearn as kl
from kinlearn.multilabel.affinity import correlate, score_affinity, similarity_ranks
from kinlearn.multilabel.branching import automatic_groups, published_groups

PLANTED = np.array([0, 1, 2] * 4)


def blocks(planted, depth=3):
    return np.tile(np.where(planted[:, None] == planted, 0.8, 0.02), (depth, 1, 1))


def partition(groups):
    return {frozenset(np.flatnonzero(groups == group)) for group in groups}


def test_affinity_equals_a_direct_scipy_computation():
    activations = np.random.default_rng(0).normal(size=(4, 30, 8)).clip(-0.5)
    triangles = [np.corrcoef(own)[np.triu_indices(30, k=1)] for own in activations]
    ours = correlate(np.stack([similarity_ranks(own) for own in activations]))
    assert ours == pytest.approx(spearmanr(triangles, axis=1).statistic, abs=1e-6)


def test_rare_labels_are_not_alike_for_being_rare():
    rng = np.random.default_rng(0)
    Y = np.zeros((3000, 2), dtype=bool)
    Y[:6, 0] = Y[6:12, 1] = True
    # Both reject the same mass of rows, to the same varying degree.
    logits = -6 - 4 * (rng.random((3000, 1)) < 0.5) + rng.normal(size=Y.shape) / 2 + 8 * Y
    assert np.corrcoef(logits.T)[0, 1] > 0.8
    assert np.abs(score_affinity(logits, Y, 3)[:, 0, 1]).max() < 0.1


@pytest.mark.parametrize("structure", ["threshold", "eigengap", "fixed"])
def test_block_shaped_affinities_give_the_planted_groups(structure):
    groups, _ = published_groups(blocks(PLANTED), structure, 1.0, (3, 1, 1), 0)
    assert partition(groups[0]) == partition(PLANTED)


@pytest.mark.parametrize(
    ("structure", "counts"), [("shared", [1, 1, 1]), ("separate", [12] * 3), ("fixed", [1, 2, 4])]
)
def test_branch_counts(structure, counts):
    groups, _ = published_groups(blocks(PLANTED), structure, 1.0, (1, 2, 2), 0)
    assert (groups.max(axis=1) + 1).tolist() == counts


@pytest.mark.parametrize(("n_groups", "size"), [(1, 2), (3, 4), (25, 40)])
def test_the_automatic_rule_splits_between_planted_groups_at_any_size(n_groups, size):
    planted = np.arange(n_groups * size) % n_groups
    groups, _ = automatic_groups(blocks(planted, 4), planted < 0, n_groups + 1, 0)
    assert partition(groups[-1]) == partition(planted)


def test_a_rare_label_follows_its_closest_label():
    affinity = blocks(PLANTED)
    affinity[:, 0, 1] = affinity[:, 1, 0] = 0.9
    groups, _ = automatic_groups(affinity, np.arange(12) == 0, 12, 0)
    assert (groups[:, 0] == groups[:, 1]).all()
    assert groups[-1, 0] != groups[-1, 3]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("structure", ["auto", "threshold", "eigengap", "fixed"])
def test_each_layer_refines_the_one_before(structure, seed):
    rng = np.random.default_rng(seed)
    affinity = np.stack([correlate(rng.normal(size=(14, 6))) for _ in range(4)])
    if structure == "auto":
        groups, _ = automatic_groups(affinity, rng.random(14) < 0.2, 14, seed)
    else:
        groups, _ = published_groups(affinity, structure, 1.0, (2, 2, 2, 2), seed)
    for coarse, fine in pairwise(map(partition, groups)):
        assert all(any(part <= whole for whole in coarse) for part in fine)


def test_a_tree_prints_and_survives_json():
    tree = kl.LabelTree([[["小麦", "corn", "gold"]], [["小麦", "corn"], ["gold"]]], rare=["corn"])
    assert str(tree).splitlines()[1:3] == ["├─ 小麦, corn*", "└─ gold"]
    again = kl.LabelTree.from_json(tree.to_json())
    assert again == tree
    assert (again.branch_counts, again.groups(-1)[1], again.rare) == ((1, 2), ["gold"], ["corn"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "JSON object"),
        ('{"layers": [[[]]]}', "none of them empty"),
        ('{"layers": [[["a", "b"]], [["a"]]]}', "'b' in layer 2"),
        ('{"layers": [[["a"], ["a"]]]}', "'a' in layer 1"),
        ('{"layers": [[["a"], ["b"]], [["a", "b"]]]}', "keeps apart"),
    ],
)
def test_a_wrongly_edited_tree_is_explained(text, message):
    with pytest.raises(kl.InputError, match=message):
        kl.LabelTree.from_json(text)
