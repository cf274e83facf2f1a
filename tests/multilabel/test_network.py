import numpy as np
import pytest
import torch
from scipy import sparse

import kinlearn as kl
from kinlearn.multilabel.engines import NumpyEngine
from kinlearn.multilabel.network import BranchedNetwork, count_parameters, forward
from kinlearn.multilabel.torch_engine import TORCH, TorchEngine

GROUPS = np.array([[0, 1, 0, 0], [0, 2, 1, 0]])
X = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32)


def network(n_copies=1):
    return BranchedNetwork().initialise(GROUPS, (6, 7), 5, n_copies, 0, np.random.default_rng(0))


def test_logits_equal_following_each_label_down_its_branch():
    w = (net := network()).weights_
    for label, (first, second) in enumerate(GROUPS.T):
        hidden = (X @ w["w0"][:, 6 * first : 6 * first + 6]).clip(0)
        expected = (hidden @ w["w1"][second]).clip(0) @ w["w_out"][label, :, 0]
        assert net.logits(sparse.csr_array(X))[:, label] == pytest.approx(expected, abs=1e-5)
    assert count_parameters(GROUPS, (6, 7), 5) == sum(array.size for array in w.values())


def test_a_labels_loss_sends_no_gradient_into_another_branch():
    net = network(n_copies=2)
    weights = {name: torch.tensor(w, requires_grad=True) for name, w in net.weights_.items()}
    parents = [torch.tensor(feeders) for feeders in net.parents_]
    forward(weights, parents, torch.tensor(X), None, TORCH)[-1][0, 2].sum().backward()
    first_layer = weights["w0"].grad.T.reshape(4, -1)
    reached = [first_layer, weights["w1"].grad, weights["w_out"].grad]
    assert [g.flatten(1).any(dim=1).nonzero().ravel().tolist() for g in reached] == [[0], [1], [2]]


@pytest.mark.parametrize("n_copies", [1, 3])
def test_numpy_takes_the_steps_that_pytorchs_autograd_and_adamw_take(n_copies):
    rng = np.random.default_rng(0)
    net = BranchedNetwork().initialise(GROUPS, (6, 7), 5, n_copies, 2, rng)
    start = {name: w.copy() for name, w in net.weights_.items()}
    engines = NumpyEngine(net, 0.4), TorchEngine(net, 0.4, torch.device("cpu"))
    shortcuts, wanted = (rng.standard_normal((n, 4, 9), np.float32) for n in (2, n_copies))
    for engine in engines:
        for _ in range(5):
            engine.descend(engine.logits(X, shortcuts) - wanted, 0.01)
    ours, theirs = (engine.snapshot() for engine in engines)
    for name in start:
        assert ours[name] == pytest.approx(theirs[name], abs=1e-5)
        assert np.abs(ours[name] - start[name]).max() > 0.01


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("options", [{}, {"base": None, "affinity": "networks"}])
def test_a_model_trained_on_cuda_is_plain_arrays(corpus, options, tmp_path):
    model = kl.TextClassifier(device="cuda", random_state=0, **options)
    kl.save(model.fit(corpus.texts[:2000], corpus.labels[:2000]), tmp_path / "model.kin")
    assert kl.load(tmp_path / "model.kin").score(corpus.texts[2000:], corpus.labels[2000:]) > 0.4
